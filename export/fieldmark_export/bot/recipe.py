"""Which branches `bot` has, and what each learns from."""

from fieldmark.features.ngrams import Ngrams
from fieldmark_export.bot.training_sets import TrainingSets
from fieldmark_export.languages import (
    LATIN_BIO,
    LATIN_NAMES,
    post_languages,
)
from fieldmark_export.learners.linear import NgramLearner
from fieldmark_export.parts import (
    BIO_CHARACTERS,
    BIO_WORDS,
    NAME_CHARACTERS,
    POST_WORDS,
    RESHARED_WORDS,
    TIMELINE,
    TREES,
    measures,
    ngrams,
)
from fieldmark_export.priors import PRIORS
from fieldmark_export.questions import Question, Task
from fieldmark_export.stacking import BranchRecipe

BOT_SHARE = PRIORS["bot"]["bot"]
HUMAN = ("human", "female", "male", "person")
TASK = Task(("bot", "human"), (Question((HUMAN, ("bot",)), prior=(1 - BOT_SHARE, BOT_SHARE)),))
LEAST_CONFIDENCE = 0.65
LEAST_COMMON_WORDS = 0.3  # Fewer than `role` asks for, since feeds use few.


def branches(sets: TrainingSets) -> list[BranchRecipe]:
    posts, _ = post_languages([each for each in sets.writers if each.language], LEAST_COMMON_WORDS)
    return [
        BranchRecipe(
            "profile",
            measures("activity", "rates", "follower_ratio", "name_styles", "latin_bio_style"),
            TREES,
            sets.profiles,
            balanced=True,
        ),
        BranchRecipe(
            "names",
            ngrams(NAME_CHARACTERS, languages=(LATIN_NAMES,)),
            NgramLearner(weighting="idf", strength=0.5),
            sets.profiles,
            balanced=True,
        ),
        BranchRecipe(
            "bio",
            ngrams(BIO_CHARACTERS, BIO_WORDS, languages=(LATIN_BIO,)),
            NgramLearner(weighting="idf", strength=1.5),
            sets.profiles,
            balanced=True,
        ),
        BranchRecipe(
            "habits",
            measures("habits_in_any_language"),
            TREES,
            sets.few_posts[::2] + sets.timelines + sets.foreign,
        ),
        BranchRecipe(
            "posts",
            ngrams(
                Ngrams("untagged_posts", "character", 1, 4, bits=18),
                POST_WORDS,
                RESHARED_WORDS,
                min_posts=1,
                max_posts=TIMELINE - 1,
                languages=(posts,),
            ),
            NgramLearner("svm", "idf", strength=0.1),
            sets.few_posts,
        ),
        BranchRecipe(
            "timeline",
            ngrams(
                Ngrams("untagged_posts", "character", 1, 3, bits=17),
                POST_WORDS,
                RESHARED_WORDS,
                min_posts=TIMELINE,
                languages=(posts,),
            ),
            NgramLearner("svm", "idf", strength=0.5),
            sets.timelines,
        ),
    ]
