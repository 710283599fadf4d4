"""What a card says about each branch of the shipped models."""

BRANCH_INPUTS = {
    "role": {
        "basic": "First names, and how personal the writing is",
        "advanced": "Each group's most typical words and emojis",
        "picture": "The picture",
        "profile": "Names, counts and words such as “mum”",
        "name_words": "The words of the name, by name tables from many countries",
        "names": "The spelling of the names",
        "bio": "The wording of the bio",
        "trade": "Words for a trade or an offer, such as “bakery” or “delivery”",
        "meaning": "What the name and bio are about",
        "posts": "The wording of the posts",
        "timeline": "The wording of the posts",
        "reshares": "What it reshares",
    },
    "bot": {
        "profile": "Counts, age and the shape of the names",
        "names": "The spelling of the names",
        "bio": "The wording of the bio",
        "posts": "The wording of the posts",
        "timeline": "The wording of the posts",
        "habits": "Posting habits: repeats, links and reshares",
    },
}
NOUNS = {
    "brand": "a brand",
    "female": "a woman",
    "male": "a man",
    "bot": "a bot",
    "human": "a human",
}


def vote_in_words(probabilities: dict[str, float]) -> str:
    label = max(probabilities, key=probabilities.__getitem__)
    even = 1 / len(probabilities.keys() - {"nothing"})
    lead = (probabilities[label] - even) / (1 - even)
    if label == "nothing":
        return "says nothing about the owner"
    if lead < 0.15:
        return "could go either way"
    return f"{'points to' if lead > 0.7 else 'leans towards'} {NOUNS.get(label, label)}"
