"""A process that times the engine for its parent.

Its arguments name the models. The accounts of a file named "lone…" are classified one at a time.
"""

import sys
from functools import partial
from pathlib import Path

from timed_process import Pass, answer_parent

from fieldmark.engine.engine import Engine, load_engine
from fieldmark.engine.workload import Workload
from fieldmark_client.v1.classifier_pb2 import ClassifyRequest


def prepare(engine: Engine, path: Path) -> Pass:
    accounts = list(ClassifyRequest.FromString(path.read_bytes()).accounts)
    models = engine.select(())
    lone = path.name.startswith("lone")
    for batch in Workload().split(accounts):
        if any(result.HasField("error") for result in engine.classify(batch, models).results):
            sys.exit(f"an account of {path.name} failed")

    def one_pass() -> int:
        for batch in ([account] for account in accounts) if lone else Workload().split(accounts):
            engine.classify(batch, models)
        return len(accounts)

    return one_pass


if __name__ == "__main__":
    answer_parent(partial(prepare, load_engine(None, "cpu", sys.argv[1:])))
