"""Load the models into this process, or connect to a server that has them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldmark.api.inputs import FilePath, Names, as_tuple, logger
from fieldmark.common import errors
from fieldmark.common.errors import InvalidOption, ServerDown, UnknownModel
from fieldmark.engine.classifier import Classifier
from fieldmark.engine.folders import MANIFEST, find_models
from fieldmark_client import Account, Client, Credentials, ModelInfo, RequestError
from fieldmark_client.backoff import RETRY_SECONDS

if TYPE_CHECKING:
    from fieldmark.engine.devices.accelerator import Device
    from fieldmark.engine.devices.check import Comparison
    from fieldmark.engine.engine import Engine

CONNECT_SECONDS = 10
CONNECTION = ("device", "server", "credentials")

Connect = Callable[[], Classifier]


@contextmanager
def open_models(
    models: Names = (),
    own_models: FilePath | None = None,
    device: "Device" = "auto",
    server: str | None = None,
    credentials: Credentials | None = None,
    retry_seconds: float = RETRY_SECONDS,
    omit_branches: bool = False,
) -> Iterator[Connect]:
    """Yield a function that gives the classifier. Nothing loads or connects until it is called."""
    names = as_tuple(models)
    if not server:
        yield cache(partial(local_classifier, names, own_models, device, omit_branches))
        return
    check_nothing_local(own_models, device)
    with Client(server, credentials or Credentials(), retry_seconds) as client:
        yield partial(remote_classifier, client, server, names, omit_branches)


def take_connection(options: dict[str, Any]) -> dict[str, Any]:
    """Take those that say where the models run out of a function's options, for `open_models`."""
    return {name: options.pop(name) for name in CONNECTION if name in options}


def remote_classifier(
    client: Client, address: str, names: Sequence[str], omit_branches: bool = False
) -> Classifier:
    served = {model.name: model for model in served_models(client, address)}
    chosen = [served[name] for name in errors.chosen_models(names, served)]
    return Classifier(chosen, partial(client.classify, models=names, omit_branches=omit_branches))


def served_models(client: Client, address: str) -> list[ModelInfo]:
    try:
        return client.list_models(CONNECT_SECONDS)
    except RequestError as error:
        raise ServerDown(f"cannot use the Fieldmark server at {address} ({error})") from error


def list_models(
    own_models: FilePath | None = None,
    *,
    server: str | None = None,
    credentials: Credentials | None = None,
) -> list[ModelInfo]:
    """Describe the shipped models and those in a folder, or a server's, with their versions."""
    if server:
        check_nothing_local(own_models, "auto")
        with Client(server, credentials or Credentials()) as client:
            return sorted(served_models(client, server), key=attrgetter("name"))
    from fieldmark.engine.manifest import read_manifest

    folders = find_models(checked_folder(own_models, ()))
    return [read_manifest(folders[name]).describe(name) for name in sorted(folders)]


def check_nothing_local(own_models: FilePath | None, device: "Device") -> None:
    if own_models or device != "auto":
        raise InvalidOption("with --server, give --models and --device to `fieldmark serve`")


def local_classifier(
    names: Sequence[str], own_models: FilePath | None, device: "Device", omit_branches: bool = False
) -> Classifier:
    engine = engine_for(names, own_models, device)
    models = [model.describe() for model in engine.select(names)]
    classify = partial(engine.classify_all, names=names, omit_branches=omit_branches)
    return Classifier(models, classify)


def engine_for(names: Sequence[str], own_models: FilePath | None, device: "Device") -> "Engine":
    """Load the named models into an engine. The shipped models' is kept for the next call."""
    from fieldmark.engine.engine import load_engine

    errors.check_choice("--device", device, ("auto", "cpu", "cuda"))
    if not (folder := checked_folder(own_models, names)):
        return shipped_engine(tuple(names), device)
    return load_engine(folder, device, names)  # Not cached, since they may be trained again.


def compare_with_cpu(
    accounts: Iterable[Account], own_models: FilePath | None, device: "Device"
) -> list["Comparison"]:
    """Run each model on the device and on the CPU, and compare their answers and speeds."""
    from fieldmark.engine.devices.check import compare

    tested, cpu = engine_for((), own_models, device), engine_for((), own_models, "cpu")
    listed = list(accounts)  # Only now, so that a missing device is reported at once.
    return [compare(cpu, tested, name, listed) for name in cpu.models]


def describe_models(names: Sequence[str], own_models: FilePath | None) -> list[ModelInfo]:
    """Describe the named models. This checks their files, but starts no engine."""
    from fieldmark.engine.model import Model

    folders = find_models(checked_folder(own_models, names))
    return [Model(name, folders[name]).describe() for name in errors.chosen_models(names, folders)]


@lru_cache(maxsize=1)
def shipped_engine(names: tuple[str, ...], device: "Device") -> "Engine":
    from fieldmark.engine.engine import load_engine

    return load_engine(None, device, names)


def checked_folder(own_models: FilePath | None, names: Sequence[str]) -> Path | None:
    """The user's folder. With no model in it, raise if one of `names` is missing, or else warn."""
    if not own_models:
        return None
    available = find_models(folder := Path(own_models))
    if any(path.is_relative_to(folder) for path in available.values()):
        return folder
    for name in names:
        if name not in available:
            raise UnknownModel(f"no model in {folder}: expected {name[:80]}/{MANIFEST} inside it")
    logger.warning(f"no model in {folder}, so the shipped ones are used: expected NAME/{MANIFEST}")
    return folder
