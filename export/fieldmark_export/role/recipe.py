"""Which branches `role` has, what each learns from, and how they are combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sklearn.linear_model import LogisticRegression

from fieldmark.features.featurisers import MeasureFeaturiser, NgramFeaturiser, TermShares
from fieldmark.features.ngrams import Ngrams
from fieldmark.inference.manifest import BranchInput
from fieldmark_export.examples import Example
from fieldmark_export.learners.dense import DenseLearner
from fieldmark_export.learners.embedding import EmbeddingLearner, TokenTable
from fieldmark_export.learners.linear import NgramLearner
from fieldmark_export.parts import TIMELINE, TREES, ngrams
from fieldmark_export.questions import Question, Task
from fieldmark_export.role import word_lists
from fieldmark_export.role.pairing import Pairer
from fieldmark_export.role.typical import typical_terms
from fieldmark_export.stacking import BranchRecipe

TASK = Task(
    labels=("brand", "female", "male"),
    questions=(
        Question(answers=(("female", "male", "person"), ("brand",)), prior=(0.85, 0.15)),
        Question(answers=(("male",), ("female",)), prior=(0.5, 0.5)),
    ),
)
CONGRESS_REPEATS = 5  # It is small, and the only set whose accounts are whole.


@dataclass(frozen=True)
class Lessons:
    profiles: list[Example]
    authors: Sequence[Example]
    few_posts: list[Example]
    timelines: list[Example]
    panel: list[Example]


def prepare_lessons(
    profiles: Sequence[Example],
    authors: Sequence[Example],
    avatars: dict[str, list[bytes]],
    seed: int,
) -> Lessons:
    # Congress has portraits for its people alone, which would teach "no picture, so a brand".
    profiles = [example.edited(["avatar"]) for example in profiles]
    pairer = Pairer(profiles, authors, avatars, seed)
    congress = [example for example in profiles if example.source == "congress"]
    posters = [example for example in profiles if example.source == "crowdflower"]
    brands = [example for example in posters if example.label == "brand"]
    writers = [*authors, *congress]

    few_posts = posters + [
        pairer.shortened(writer, 1, TIMELINE - 1).weighted(0.5)
        for writer in writers
        for _ in range(6)
    ]
    timelines = writers + [pairer.shortened(writer, TIMELINE, 60) for writer in writers]
    timelines += [pairer.posts_only(brand, TIMELINE, 100) for brand in brands[::2]]
    timelines += [pairer.posts_only(poster, TIMELINE, 100) for poster in posters[::8]]

    whole = profiles + congress * (CONGRESS_REPEATS - 1)
    panel = [variant for example in whole for variant in pairer.variants(example)]
    panel += [*authors, *(pairer.shortened(author) for author in authors)]
    panel += [pairer.posts_only(brand, 2, 100) for brand in brands[::3]]
    panel += [pairer.posts_only(brand, 100, 100) for brand in brands[1::5]]
    return Lessons(whole, authors, few_posts, timelines, panel)


def twirole_branches(lessons: Lessons) -> list[BranchRecipe]:
    """The text features of Li, Song, Zhang and Fox 2018."""
    basic = MeasureFeaturiser(
        measures=("first_name_scores", "follower_ratio"),
        terms=(
            TermShares(field="description", lists=(word_lists.FIRST_PERSON, word_lists.BRAND)),
            TermShares(
                field="posts",
                lists=(word_lists.FIRST_PERSON, word_lists.INTERJECTIONS, word_lists.EMOTIONS),
            ),
        ),
        extras=("avatar_brightness",),
    )
    real = [each for each in lessons.profiles if each.source == "crowdflower"]
    real += [author.weighted(5) for author in lessons.authors if author.source == "pan-en"]
    typical = TermShares(field="posts", lists=typical_terms(real, TASK.labels))
    advanced = MeasureFeaturiser(terms=(typical,))
    linear = DenseLearner(LogisticRegression(C=3, max_iter=300))
    return [
        BranchRecipe("basic", BranchInput(featuriser=basic), TREES, lessons.panel, balanced=True),
        BranchRecipe(
            "advanced", BranchInput(featuriser=advanced), linear, lessons.panel, balanced=True
        ),
    ]


def own_branches(lessons: Lessons, load_table: Callable[[], TokenTable]) -> list[BranchRecipe]:
    gendered = (word_lists.FEMININE, word_lists.MASCULINE)
    profile = MeasureFeaturiser(
        measures=("first_name_evidence", "name_shapes", "activity"),
        terms=(
            TermShares(field="names", lists=gendered),
            TermShares(field="description", lists=gendered),
        ),
    )
    name_words = Ngrams("names", "word", 1, 1, bits=18)
    post_words = Ngrams("posts", "word", 1, 1, bits=18)
    reshared_words = Ngrams("reshares", "word", 1, 1, bits=16)
    cautious = NgramLearner(strength=2, smoothing=5, floor=0.2)
    embedded = NgramFeaturiser(
        families=(name_words, Ngrams("description", "word", 1, 1, bits=18), post_words)
    )
    return [
        BranchRecipe(
            "profile", BranchInput(featuriser=profile), TREES, lessons.panel, balanced=True
        ),
        BranchRecipe(
            "names",
            ngrams(Ngrams("names", "character", 1, 5, bits=18)),
            NgramLearner(strength=3),
            lessons.profiles,
        ),
        BranchRecipe(
            "bio",
            ngrams(
                Ngrams("description", "character", 1, 5, bits=18),
                Ngrams("description", "word", 1, 2, bits=17),
            ),
            NgramLearner(smoothing=3, floor=0.2),
            lessons.profiles,
        ),
        BranchRecipe(
            "posts",
            ngrams(
                Ngrams("posts", "character", 2, 4, bits=17),
                Ngrams("posts", "word", 1, 2, bits=17),
                reshared_words,
                min_posts=1,
                max_posts=TIMELINE - 1,
            ),
            NgramLearner(strength=0.5),
            lessons.few_posts,
        ),
        BranchRecipe(
            "timeline",
            ngrams(Ngrams("untagged_posts", "word", 1, 1, bits=18), min_posts=TIMELINE),
            cautious,
            lessons.timelines,
        ),
        # Apart from the timeline, which others' words make worse.
        BranchRecipe(
            "reshares", ngrams(reshared_words, min_posts=TIMELINE), cautious, lessons.timelines
        ),
        BranchRecipe(
            "embedding",
            BranchInput(featuriser=embedded),
            EmbeddingLearner(embedded, load_table),
            lessons.panel,
            balanced=True,
        ),
    ]
