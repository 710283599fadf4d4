"""Which branches `bot` has, and what each learns from."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from random import Random

from fieldmark.features.ngrams import Ngrams
from fieldmark_client import Account
from fieldmark_export.bot.people import completed_people
from fieldmark_export.examples import PROFILE_FIELDS, Example, log_uniform, run_of
from fieldmark_export.learners.linear import NgramLearner
from fieldmark_export.parts import TIMELINE, TREES, measures, ngrams
from fieldmark_export.questions import Question, Task
from fieldmark_export.stacking import BranchRecipe, pattern_of

BOT_SHARE = 0.15
HUMAN = ("human", "female", "male", "person")
TASK = Task(("bot", "human"), (Question((HUMAN, ("bot",)), prior=(1 - BOT_SHARE, BOT_SHARE)),))

FIELD_GROUPS = (*PROFILE_FIELDS, ("created_at",), ("listed_count",))
ROWS_PER_SET = 3000  # One set has 17,882 bots of one kind, and would swamp the rest.
MASS_PER_SET = 1200
# Chosen by how well the model carries over to sets that it never saw. Gilani's bots include
# famous accounts that post on a schedule, and some "ordinary people" are surely bots.
TRUST = {
    ("botometer-feedback-2019", "bot"): 2.5,
    ("botometer-feedback-2019", "human"): 2.5,
    ("gilani-2017", "bot"): 0.25,
    ("humanizr", "person"): 0.5,
    ("crowdflower", "female"): 0.5,
    ("crowdflower", "male"): 0.5,
}
MISLEADING_POSTS = {"bot": 0.25, "human": 0.05}  # Many bots repost people's words.


@dataclass(frozen=True)
class Lessons:
    profiles: list[Example]
    few_posts: list[Example]
    timelines: list[Example]
    panel: list[Example]


def stratum_of(account: Account) -> Hashable:
    return pattern_of(account), account.HasField("created_at"), account.HasField("listed_count")


def levelled(examples: Sequence[Example], random: Random) -> list[Example]:
    """Give each set's bots, and each set's humans, a comparable say."""
    sizes = Counter((example.source, example.label) for example in examples)
    kept = []
    for example in examples:
        kind = example.source, example.label
        size = sizes[kind]
        if random.random() * size < ROWS_PER_SET:
            level = min(MASS_PER_SET / min(size, ROWS_PER_SET), 3)
            kept.append(example.weighted(level * TRUST.get(kind, 1)))
    return kept


def prepare_lessons(
    labelled: Sequence[Example], people: Sequence[Example], authors: Sequence[Example], seed: int
) -> Lessons:
    random = Random(seed)

    def shortened(example: Example, length: int) -> Example:
        return example.edited(posts=run_of(example.account.posts, length, random))

    def thinned(example: Example) -> Example:
        drop = random.choice([0.15, 0.5])
        return example.edited(
            [f for group in FIELD_GROUPS if random.random() < drop for f in group]
        )

    humans = [example for example in labelled if example.label == "human"]
    people = [person.edited(["avatar"]) for person in people]
    whole = levelled([*labelled, *completed_people(people, humans, random)], random)
    whole = [example.edited(["posts"]) for example in whole]
    profiles = whole + [thinned(example) for example in whole for _ in range(2)]

    posters = [each for each in people if each.source == "crowdflower"]
    congress = [each for each in people if each.source == "congress"]
    writers = [*authors, *congress]
    few_posts = [shortened(each, size) for each in writers for size in (*[1] * 7, 2, 3, 5, 7)]
    few_posts += posters
    timelines = writers + [shortened(each, log_uniform(TIMELINE, 50, random)) for each in writers]

    # No set has a bot's profile and its posts, so they are paired by label within a fold.
    by_kind: dict[tuple[int, bool], list[Example]] = defaultdict(list)
    for author in authors:
        by_kind[author.fold, author.label == "bot"].append(author)

    def with_posts(example: Example) -> Example:
        is_bot = example.label == "bot"
        is_bot ^= random.random() < MISLEADING_POSTS["bot" if is_bot else "human"]
        author = random.choice(by_kind[example.fold, is_bot])
        length = random.choice([1, log_uniform(1, 100, random)])
        return example.edited(posts=run_of(author.account.posts, length, random))

    panel = [*whole, *map(with_posts, whole), *map(thinned, whole), *congress]
    panel += [with_posts(thinned(example)) for example in whole[::2]]
    panel += [*authors, *(shortened(each, 1) for each in authors)]
    panel += [shortened(each, log_uniform(2, 60, random)) for each in authors for _ in range(2)]
    return Lessons(profiles, few_posts, timelines, panel)


def branches(lessons: Lessons) -> list[BranchRecipe]:
    reshared_words = Ngrams("reshares", "word", 1, 1, bits=16)
    words = Ngrams("untagged_posts", "word", 1, 2, bits=18)
    return [
        BranchRecipe(
            "profile",
            measures(
                "activity",
                "rates",
                "follower_ratio",
                "name_shapes",
                "first_name_evidence",
                "bio_style",
            ),
            TREES,
            lessons.profiles,
            balanced=True,
        ),
        BranchRecipe(
            "wording",
            ngrams(
                Ngrams("names", "character", 1, 5, bits=18),
                Ngrams("description", "word", 1, 2, bits=17),
            ),
            NgramLearner(weighting="idf", strength=0.3),
            lessons.profiles,
            balanced=True,
        ),
        BranchRecipe(
            "habits", measures("posting_habits"), TREES, lessons.few_posts[::2] + lessons.timelines
        ),
        BranchRecipe(
            "posts",
            ngrams(
                Ngrams("untagged_posts", "character", 1, 4, bits=18),
                words,
                reshared_words,
                min_posts=1,
                max_posts=TIMELINE - 1,
            ),
            NgramLearner("svm", "idf", strength=0.1),
            lessons.few_posts,
        ),
        BranchRecipe(
            "timeline",
            ngrams(
                Ngrams("untagged_posts", "character", 1, 3, bits=17),
                words,
                reshared_words,
                min_posts=TIMELINE,
            ),
            NgramLearner("svm", "idf", strength=0.5),
            lessons.timelines,
        ),
    ]
