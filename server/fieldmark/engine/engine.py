"""Accounts in, results out. The engine knows no transport, and is safe to call from threads."""

import io
import logging
import operator
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from loky import cpu_count
from PIL import Image

from fieldmark.common.errors import Code, DeviceFailed, blaming, chosen_models
from fieldmark.common.session import CUDA
from fieldmark.engine.classifier import Classifier
from fieldmark.engine.decision import AnswerCount, count_answers
from fieldmark.engine.devices.accelerator import Accelerator, Device, LazyCuda, accelerator_for
from fieldmark.engine.features.batch import AccountBatch, serialised
from fieldmark.engine.folders import find_models
from fieldmark.engine.fusion.plan import make_plans
from fieldmark.engine.fusion.sums import SparseSum, store_weights
from fieldmark.engine.model import Model
from fieldmark.engine.workload import Workload
from fieldmark_client.limits import limit_exceeded
from fieldmark_client.v1.classifier_pb2 import Account, Error, Post, Result

MAX_PLANS = 64  # One is kept for each choice of models that callers make.

logger = logging.getLogger(__name__)


class LimitExceeded(ValueError):
    pass


class ModelFailed(Exception):
    """One model's graphs failed. Its text names the model, and quotes no account."""


class Outcome(NamedTuple):
    serialised: list[bytes]  # One `Result` per account.
    error_counts: Counter[str]  # Accounts failed and avatars set aside, by cause.
    featurise_seconds: float = 0
    inference_seconds: float = 0
    answer_counts: tuple[AnswerCount, ...] = ()

    @property
    def results(self) -> list[Result]:
        return list(map(Result.FromString, self.serialised))


class Engine:
    """Classifies accounts with a set of loaded models."""

    def __init__(self, folders: Mapping[str, Path], accelerator: Accelerator | None = None) -> None:
        loaded: dict[Path, Model] = {}  # A folder may have two names, as through a link.
        self.models: dict[str, Model] = {}
        for name, folder in folders.items():
            if same := loaded.get(folder.resolve()):
                self.models[name] = same.named(name)
            else:
                self.models[name] = loaded[folder.resolve()] = Model(name, folder, accelerator)
        sums = (source.sum for model in loaded.values() for _, source in model.fused.sources)
        store = store_weights(each for each in sums if isinstance(each, SparseSum))
        self._plans = lru_cache(MAX_PLANS)(partial(make_plans, store=store))
        self._renamed = cache(Model.named)
        # Compiles the kernels and runs every graph, so that the first caller waits for neither.
        # A picture would start CUDA, which most commands never need.
        accounts = warm_up_accounts(not isinstance(accelerator, LazyCuda))
        for model in loaded.values():
            with blaming(model.folder):
                self._run(accounts, [model], False)
        self._plans(self.select(()))

    @property
    def device(self) -> Device:
        """Where pictures run. `auto` turns to the CPU at the first, if CUDA does not start."""
        return "cuda" if any(model.provider == CUDA for model in self.models.values()) else "cpu"

    def select(self, names: Sequence[str]) -> tuple[Model, ...]:
        """The named models, or all of them."""
        return tuple(self.models[name] for name in chosen_models(names, self.models))

    def under_names(self, chosen: Iterable[tuple[str, str]]) -> tuple[Model, ...]:
        """For each name to answer under, the model to answer with, which may be another version."""
        return tuple(
            self.models[own] if own == name else self._renamed(self.models[own], name)
            for name, own in chosen
        )

    def workload(self, models: Sequence[Model]) -> Workload:
        return Workload(self.device, tuple(cost for model in models for cost in model.graph_costs))

    def on_one_thread(self, models: Sequence[Model]) -> Classifier:
        """The models as a classifier that starts no threads, and leaves out their branches."""

        def classify(accounts: Iterable[Account]) -> Iterator[Result]:
            for batch in self.workload(models).split(accounts):
                yield from self.classify(batch, models, omit_branches=True).results

        return Classifier([model.describe() for model in models], classify)

    def classify(
        self, accounts: Sequence[Account], models: Sequence[Model], omit_branches: bool = False
    ) -> Outcome:
        """Classify one batch. A failure is narrowed to the account that caused it."""
        if not accounts:
            return Outcome([], Counter())
        try:
            return self._run(accounts, models, omit_branches)
        except DeviceFailed:
            raise
        except Exception as error:
            if len(accounts) == 1:
                return failure(accounts[0], error)
        half = len(accounts) // 2
        parts = (
            self.classify(part, models, omit_branches)
            for part in (accounts[:half], accounts[half:])
        )
        return Outcome(*map(operator.add, *parts))

    def classify_all(
        self, accounts: Iterable[Account], names: Sequence[str] = (), omit_branches: bool = False
    ) -> Iterator[Result]:
        """Yield results in order, using every core, with only a few batches held at a time.

        An error from `accounts` is raised after the results of those that came before it.
        """
        models, workers = self.select(names), cpu_count()
        errors: list[Exception] = []

        def until_error() -> Iterator[Account]:
            try:
                # `yield from` would close the caller's generator when it stops early.
                for account in accounts:  # noqa: UP028
                    yield account
            except Exception as error:
                errors.append(error)

        running: deque[Future[Outcome]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for batch in self.workload(models).split(until_error()):
                running.append(pool.submit(self.classify, batch, models, omit_branches))
                if len(running) > workers:
                    yield from running.popleft().result().results
            for future in running:
                yield from future.result().results
        if errors:
            raise errors.pop()

    def _run(
        self, accounts: Sequence[Account], models: Sequence[Model], omit_branches: bool
    ) -> Outcome:
        started = time.perf_counter()
        batch = AccountBatch(accounts)
        for account, message in zip(accounts, batch.cached(serialised), strict=True):
            if exceeded := limit_exceeded(account, len(message)):
                raise LimitExceeded(exceeded)
        inputs = [pair for plan in self._plans(tuple(models)) for pair in plan.featurise(batch)]
        featurised = time.perf_counter()
        heads, head = [], Result()  # Making a message for each would take twice as long.
        for account in accounts:
            head.id = account.id
            heads.append(head.SerializeToString())
        for row, warning in batch.warnings.items():
            heads[row] += Result(warnings=[warning]).SerializeToString()
        predictions = []
        answer_counts: tuple[AnswerCount, ...] = ()
        for model, own in inputs:
            try:
                written, decisions = model.predict(own, omit_branches)
            except DeviceFailed:
                raise
            except Exception as error:
                raise ModelFailed(f"{model.name} {failure_message(error)}") from error
            predictions.append(written)
            answer_counts += tuple(count_answers(model.name, model.manifest, decisions))
        # Serialised messages merge when they are joined.
        results = list(map(b"".join, zip(heads, *predictions, strict=True)))
        seconds = (featurised - started, time.perf_counter() - featurised)
        errors: Counter[str] = Counter()
        errors["unreadable_avatar"] = len(batch.warnings)
        return Outcome(results, errors, *seconds, answer_counts)


def failure(account: Account, error: Exception) -> Outcome:
    if isinstance(error, LimitExceeded):
        cause, code, message = "text_too_long", Code.INVALID_ARGUMENT, str(error)
    else:
        message = str(error) if isinstance(error, ModelFailed) else failure_message(error)
        cause, code = "internal", Code.INTERNAL
        logger.error(message)
    result = Result(id=account.id, error=Error(code=code, message=message))
    return Outcome([result.SerializeToString()], Counter([cause]))


def failure_message(error: Exception) -> str:
    # The type alone: an exception's message may quote the account.
    return f"could not classify this account ({type(error).__name__})"


def load_engine(own_models: Path | None, device: Device, names: Sequence[str] = ()) -> Engine:
    """Load the named models, or all, from among the shipped ones and the user's."""
    folders = find_models(own_models)
    chosen = {name: folders[name] for name in chosen_models(names, folders)}
    return Engine(chosen, accelerator_for(device))


def warm_up_accounts(has_avatar: bool = True) -> list[Account]:
    avatar = io.BytesIO()
    Image.linear_gradient("L").save(avatar, "JPEG")
    return [
        Account(
            name="Ada Example",
            screen_name="ada",
            description="She/her. A bot that warms up",
            avatar=avatar.getvalue() if has_avatar and posts == 1 else b"",
            posts=[Post(text="Hello there")] * posts,
            followers=1,
            following=1,
            post_count=1,
            like_count=1,
            listed_count=1,
        )
        for posts in (1, 5, 20, 100)
    ]
