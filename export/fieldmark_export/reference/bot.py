"""`bot` on the dev splits, and on whole sets that were left out of its training."""

from collections.abc import Sequence
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score

from fieldmark.analysis.rows import Cell
from fieldmark_export.bot.recipe import BOT_SHARE
from fieldmark_export.bot.train import train_bot
from fieldmark_export.datasets import load_bot_sets, load_pan, load_role_sets
from fieldmark_export.examples import Example, run_of
from fieldmark_export.questions import Floats
from fieldmark_export.reference.sheet import Served, Sheet, show_table
from fieldmark_export.settings import Run
from fieldmark_export.splits import bucket_of

PAN_TARGETS: dict[str, dict[int, float | None]] = {
    "pan-en": {100: 0.945, 5: 0.88, 1: 0.8},
    "pan-es": {100: 0.925, 5: None, 1: None},
}
LEFT_OUT = {
    ("botometer-feedback-2019",): 0.82,
    ("gilani-2017",): 0.68,
    ("botwiki-2019", "verified-2019"): 0.95,
}
THRESHOLDS = (BOT_SHARE, 0.3, 0.5, 0.8)
DRAWS = 5  # Of short runs from each timeline, since one draw is noisy.


def bot_scores(model: Served, examples: Sequence[Example]) -> tuple[Floats, Floats]:
    """The probabilities of "bot" for the bots, and for the humans. No answer counts as zero."""
    predictions = model.predict(example.account for example in examples)
    scores = np.array([prediction.probabilities.get("bot", 0) for prediction in predictions])
    is_bot = np.array([example.label == "bot" for example in examples])
    return scores[is_bot], scores[~is_bot]


def tuned_on(example: Example) -> bool:
    """The recipe's weights were chosen on half of these sets, so only the other is reported."""
    sources = ("gilani-2017", "botwiki-2019", "verified-2019")
    return example.source in sources and bucket_of(f"tuning {example.account.id}", 2) == 0


def check_bot(run: Run, sheet: Sheet) -> None:
    folder = run.work / "held-out-0" / "bot"
    train_bot(run, folder, held_out=0)
    model = Served(folder)
    random = Random(run.seed)
    groups = {}
    authors = load_pan(run.data, hold_out_dev=True).dev
    for source, targets in PAN_TARGETS.items():
        for length, target in targets.items():
            own = [author for author in authors if author.source == source]
            cut = [
                author.edited(posts=run_of(author.account.posts, length, random))
                for author in own * (1 if length == 100 else DRAWS)
            ]
            name = f"{source}, {length} posts"
            bots, humans = groups[name] = bot_scores(model, cut)
            accuracy = np.r_[bots > BOT_SHARE, humans <= BOT_SHARE].mean()
            sheet.add(f"{name}: accuracy", accuracy, len(own), at_least=target)

    people = [each for each in load_role_sets(run.data, 0).dev if each.label != "brand"]
    for source in ("humanizr", "crowdflower"):
        _, humans = groups[source] = bot_scores(model, [p for p in people if p.source == source])
        sheet.add(f"{source}: people above 0.5", np.mean(humans > 0.5), len(humans), at_most=0.05)
        sheet.add(f"{source}: people above {BOT_SHARE}", np.mean(humans > BOT_SHARE), len(humans))
    profiles = load_bot_sets(run.data, 0).dev
    for source in sorted({example.source for example in profiles}):
        groups[source] = bot_scores(model, [each for each in profiles if each.source == source])
    show_error_rates(groups)

    everyone = [each for each in load_bot_sets(run.data, None).train if not tuned_on(each)]
    for sources, target in LEFT_OUT.items():
        folder = run.work / f"without-{sources[0]}" / "bot"
        train_bot(run, folder, held_out=0, without_sets=sources)
        bots, humans = bot_scores(Served(folder), [e for e in everyone if e.source in sources])
        auc = roc_auc_score([1] * len(bots) + [0] * len(humans), np.r_[bots, humans])
        name = f"{' with '.join(sources)}, left out: AUC"
        sheet.add(name, auc, len(bots) + len(humans), at_least=target)


def show_error_rates(groups: dict[str, tuple[Floats, Floats]]) -> None:
    rows: list[list[Cell]] = []
    for name, (bots, humans) in groups.items():
        rows.append([name, len(humans), len(bots)])
        rows[-1] += [float(np.mean(humans > cut)) if len(humans) else None for cut in THRESHOLDS]
        rows[-1] += [float(np.mean(bots <= cut)) if len(bots) else None for cut in THRESHOLDS]
    rates = [f"{rate} {cut}" for rate in ("false", "missed") for cut in THRESHOLDS]
    show_table(["data", "humans", "bots", *rates], rows)
