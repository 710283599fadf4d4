"""Where an account's time goes inside the engine."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from tables import print_table

from fieldmark.engine.engine import Engine, load_engine
from fieldmark.engine.features import batch, fields
from fieldmark.engine.fusion.graph_join import FusedBranches
from fieldmark.engine.fusion.plan import Plan
from fieldmark.engine.fusion.sums import SparseScorer, TreeScorer
from fieldmark.engine.model import Model
from fieldmark.engine.workload import Workload
from fieldmark.serving.loadtest.accounts import KINDS, generate
from fieldmark_client import Account

DISTINCT = {"profile": 8192, "timeline": 1024, "full": 320}
LONE_ACCOUNTS = 1024


def stages(engine: Engine, batches: Sequence[Sequence[Account]]) -> dict[str, float]:
    """Microseconds per account in each stage, without the stages that it calls."""
    models = engine.select(())
    timed: dict[str, list[tuple[Any, str]]] = {
        "Read accounts and their posts": [(Engine, "classify"), (fields, "texts_of")],
        "Tokenise": [(fields, "scan")],
        "Decode the picture": [(batch, "decode_picture")],
        "Count n-grams and sum their weights": [(SparseScorer, "add_to")],
        "Other features, and statements": [(Plan, "featurise")],
        "Trees": [(TreeScorer, "add_to")],
        "Fused graphs": [(FusedBranches, "run")],
        "Picture graph": [],
        "Combine and write results": [(Model, "predict")],
    }
    spent: dict[str, float] = defaultdict(float)
    callers = [""]

    def timer(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            callers.append(stage)
            begun = time.perf_counter()
            result = function(*arguments)
            seconds = time.perf_counter() - begun
            spent[callers.pop()] += seconds
            spent[callers[-1]] -= seconds
            return result

        return call

    with ExitStack() as patches:
        for stage, functions in timed.items():
            for owner, name in functions:
                patches.enter_context(patch.object(owner, name, timer(stage, getattr(owner, name))))
        for model in models:
            graphs = {branch: timer("Picture graph", run) for branch, run in model.unfused.items()}
            patches.enter_context(patch.object(model, "unfused", graphs))
        for accounts in batches:
            engine.classify(accounts, models)
    return {stage: 1e6 * spent[stage] / sum(map(len, batches)) for stage in timed}


def main() -> None:
    engine = load_engine(None, "cpu")
    work = {f"`{kind}`": list(Workload().split(generate(kind, DISTINCT[kind]))) for kind in KINDS}
    work["A lone `profile`"] = [[account] for account in generate("profile", LONE_ACCOUNTS)]
    spent = [stages(engine, batches) for batches in work.values()]
    rows = [
        [name, *(f"{own[name]:,.0f}" if own[name] else "" for own in spent)] for name in spent[0]
    ]
    rows.append(["**All of these**", *(f"{sum(own.values()):,.0f}" for own in spent)])
    print_table("Microseconds per account, for both models", ["Stage", *work], rows)


if __name__ == "__main__":
    main()
