"""Runs a batch of accounts through the engine."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from fieldmark.analysis.evaluation.explanation import attributions
from fieldmark.common.errors import Code
from fieldmark.engine.engine import Engine
from fieldmark.engine.model import Model
from fieldmark.serving.codecs import protobuf
from fieldmark.serving.core.state import ServedModel
from fieldmark.serving.handlers import json_form
from fieldmark.serving.handlers.device_client import DeviceClient
from fieldmark.serving.workers.protocol import Loaded
from fieldmark_client.v1.classifier_pb2 import Account, Error, Result

FORMS = {"protobuf": protobuf, "json": json_form}

# The models, `omit_branches`, `explain` and the form. A named tuple would be slow to pickle.
Options = tuple[Sequence[tuple[str, str]], bool, bool, str]


def load(folders: Mapping[str, Path], device: tuple[int, str] | None) -> Loaded:
    """Load the models, and describe each.

    `device` is the device process's door and provider, if there is such a process.
    """
    engine = Engine(folders, DeviceClient(*device) if device else None)
    described = [
        ServedModel(m.describe(), m.provider, m.graph_costs) for m in engine.models.values()
    ]
    return Loaded(described, partial(classify, engine))


def classify(
    engine: Engine, options: Options, payloads: Sequence[bytes]
) -> tuple[list[bytes], object]:
    """Classify a batch. Returns results in the request's form, and figures for the metrics."""
    chosen, omit_branches, explains, form_name = options
    models, form = engine.under_names(chosen), FORMS[form_name]
    accounts: list[Account] = []
    malformed: dict[int, Result] = {}
    warnings: list[tuple[int, str]] = []

    def warn(message: str) -> None:
        warnings.append((position, message))

    for position, payload in enumerate(payloads):
        try:
            accounts.append(form.read_account(payload, warn))
        except ValueError as reason:
            error = Error(code=Code.INVALID_ARGUMENT, message=str(reason))
            malformed[position] = Result(id=form.account_id(payload), error=error)
    results, errors, *figures = engine.classify(accounts, models, omit_branches)
    if explains:
        results = list(map(partial(explained, engine, models), accounts, results))
    for position, result in malformed.items():
        results.insert(position, result.SerializeToString())
        errors["malformed_account"] += 1
    for position, message in warnings:
        if position not in malformed:
            results[position] += Result(warnings=[message]).SerializeToString()
    error_counts = {cause: count for cause, count in errors.items() if count}
    return list(map(form.write_result, results)), (len(payloads), error_counts, *figures)


def explained(engine: Engine, models: Sequence[Model], account: Account, plain: bytes) -> bytes:
    """An account's serialised result, with each prediction's explanation."""
    if (result := Result.FromString(plain)).HasField("error"):
        return plain
    words = engine.workload(models).words_to_try(account, account.ByteSize())
    for name, found in attributions(account, result, engine.on_one_thread(models), words).items():
        for kind, text, weight in found:
            result.predictions[name].explanation.add(kind=kind, text=text, weight=round(weight, 3))
    return result.SerializeToString()
