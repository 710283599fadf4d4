"""Where an account's time goes inside the engine."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tables import print_table

from fieldmark.features.batch import AccountBatch, avatars, field_tokens, post_counts
from fieldmark.features.featurisers import Features, NgramFeaturiser
from fieldmark.features.picture import SIDE
from fieldmark.inference.decision import find_overrides
from fieldmark.inference.engine import Engine, load_engine
from fieldmark.inference.evidence import context_features
from fieldmark.inference.model import ModelInputs, run_branch
from fieldmark.inference.workload import split_by_cost
from fieldmark.loadtest.accounts import KINDS, generate
from fieldmark_client import Account

DISTINCT = {"profile": 8192, "timeline": 1024, "full": 320}


def stages(engine: Engine, accounts: Sequence[Account]) -> dict[str, float]:
    """Microseconds per account. A batch remembers its features, so each stage is paid once."""
    spent: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        begun = time.perf_counter()
        yield
        spent[name] += 1e6 * (time.perf_counter() - begun) / len(accounts)

    for part in split_by_cost(accounts):
        batch = AccountBatch(part)
        with stage("read posts from protobuf"):
            batch.cached(post_counts)
        with stage("tokenise"):
            for field in ("names", "description", "posts", "reshares", "untagged_posts"):
                batch.cached(field_tokens, field)
        with stage("decode the picture"):
            batch.cached(avatars, SIDE)
        for model in engine.select(()):
            features = []
            for branch in model.manifest.branches:
                hashed = isinstance(branch.input.featuriser, NgramFeaturiser)
                with stage("hash n-grams" if hashed else "other features"):
                    features.append(branch.input.features(batch))
            with stage("other features"):
                context = context_features(model.manifest.combiner.context, batch)
                overrides = find_overrides(model.manifest, batch)
            outputs = []
            for session, (rows, inputs) in zip(model.sessions, features, strict=True):
                with stage("picture graph" if "pixels" in inputs else "text and tree graphs"):
                    outputs.append(run_branch(session, Features(rows, inputs)))
            with stage("combine and write results"):
                model.combine(outputs, ModelInputs(features, context, overrides))
    return spent


def main() -> None:
    engine = load_engine(None, "cpu")
    spent = [stages(engine, generate(kind, DISTINCT[kind])) for kind in KINDS]
    rows = [[name.capitalize(), *(f"{own[name]:,.0f}" for own in spent)] for name in spent[-1]]
    rows.append(["**All of these**", *(f"{sum(own.values()):,.0f}" for own in spent)])
    header = ["Stage", *(f"`{kind}`" for kind in KINDS)]
    print_table("Microseconds per account, for both models, in full batches", header, rows)


if __name__ == "__main__":
    main()
