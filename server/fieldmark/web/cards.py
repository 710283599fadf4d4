"""An account in the GraphQL API: the profile that a user describes, and the card it gets."""

from collections.abc import Mapping, Sequence
from typing import Any

import strawberry

from fieldmark.api import Classifier, parse_account_count
from fieldmark.api.pages import explain, handle_in, thumbnail
from fieldmark.common.errors import InvalidInput
from fieldmark.web.failures import BadField
from fieldmark_client import Account, to_account

AS_TYPED = "The count as typed, such as 12K or 1,204. It is read as a table's cell is."
# What a card says that each branch of the shipped models reads.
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


@strawberry.input(description="Every field may be absent.")
class AccountInput:
    name: str | None = None
    screen_name: str | None = None
    description: str | None = None
    followers: int | None = None
    following: int | None = None
    followers_text: str | None = strawberry.field(default=None, description=AS_TYPED)
    following_text: str | None = strawberry.field(default=None, description=AS_TYPED)
    post_count: int | None = None
    declared_bot: bool | None = strawberry.field(default=None, description="Its network's flag.")
    posts: list[str] | None = None
    avatar: str | None = strawberry.field(default=None, description="A picture file, in base64.")


@strawberry.type
class Probability:
    label: str
    probability: float


@strawberry.type(description="What one branch of a model made of its own input.")
class Vote:
    branch: str
    reads: str
    says: str
    probabilities: list[Probability]


@strawberry.type(description="Something that speaks for the label.")
class Clue:
    kind: str = strawberry.field(description="name, word, emoji or picture.")
    text: str
    weight: float = strawberry.field(description="What the log odds lose when it is left out.")


@strawberry.type
class Prediction:
    model: str
    label: str | None = strawberry.field(description="Null if the model should not guess.")
    reason: str | None = strawberry.field(
        description="With no label: no_input, unfamiliar_language or other_pronouns. Beside one "
        "that the account's own statement decided: stated_pronouns or declared_bot."
    )
    probabilities: list[Probability]
    votes: list[Vote]
    clues: list[Clue]


@strawberry.type
class Card:
    name: str
    screen_name: str
    description: str
    followers: float | None
    following: float | None
    posts_read: int
    picture: str | None = strawberry.field(description="As the model saw it: a data URL.")
    predictions: list[Prediction]
    notes: list[str]


def described_account(given: AccountInput) -> tuple[Account, list[str]]:
    """Read a described profile. A typed count that stands for an unknown one gets a note."""
    fields: dict[str, Any] = vars(given) | {"posts": [{"text": text} for text in given.posts or ()]}
    notes = []
    if given.screen_name and not (handle := handle_in(given.screen_name)):
        raise BadField("screenName", "that link does not show a handle; type the handle itself")
    fields["screen_name"] = given.screen_name and handle
    for name in ("followers", "following"):
        if not (text := (fields.pop(f"{name}_text") or "").strip()):
            continue
        if fields[name] is not None:
            raise InvalidInput(f"give {name} or {name}Text, not both")
        try:
            fields[name] = parse_account_count(text)
        except ValueError as error:
            raise BadField(
                f"{name}Text", f"{name}: {error}; write it as 1204, 1,204 or 1.2K"
            ) from None
        if fields[name] is None:
            notes.append(f"{name}: {text[:40]!r} is read as unknown")
    try:
        return to_account(fields), notes
    except ValueError as error:
        raise InvalidInput(str(error)) from None


def card_for(account: Account, classifier: Classifier, notes: Sequence[str] = ()) -> Card:
    """Classify and explain an account."""
    result, attributions = explain(account, classifier)
    predictions = []
    for model, reads in BRANCH_INPUTS.items():
        own = result.predictions[model]
        order = {name: place for place, name in enumerate(reads)}
        votes = [
            Vote(
                branch=name,
                reads=reads.get(name, name),
                says=vote_in_words(dict(branch.probabilities)),
                probabilities=probability_list(branch.probabilities),
            )
            for name, branch in sorted(own.branches.items(), key=lambda item: order.get(item[0], 0))
        ]
        predictions.append(
            Prediction(
                model=model,
                label=own.label or None,
                reason=own.reason or None,
                probabilities=probability_list(own.probabilities),
                votes=votes,
                clues=[Clue(**each._asdict()) for each in attributions[model]],
            )
        )
    return Card(
        name=account.name,
        screen_name=account.screen_name,
        description=account.description,
        followers=account.followers if account.HasField("followers") else None,
        following=account.following if account.HasField("following") else None,
        posts_read=len(account.posts),
        picture=thumbnail(account.avatar),
        predictions=predictions,
        notes=[*notes, *result.warnings],
    )


def probability_list(probabilities: Mapping[str, float]) -> list[Probability]:
    return [Probability(label=label, probability=p) for label, p in sorted(probabilities.items())]


def vote_in_words(probabilities: dict[str, float]) -> str:
    label = max(probabilities, key=probabilities.__getitem__)
    even = 1 / len(probabilities.keys() - {"nothing"})
    lead = (probabilities[label] - even) / (1 - even)
    if label == "nothing":
        return "says nothing about the owner"
    if lead < 0.15:
        return "could go either way"
    return f"{'points to' if lead > 0.7 else 'leans towards'} {NOUNS.get(label, label)}"
