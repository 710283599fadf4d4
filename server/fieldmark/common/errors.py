"""Errors and warnings that are shown to users."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from fieldmark.common.terminal import escape_controls, escape_log_record

logging.getLogger("fieldmark").addFilter(escape_log_record)  # The Python API's warnings.

EXTRAS = {
    "onnxruntime": "cpu",
    "pynvml": "gpu",
    "matplotlib": "plot",
    **dict.fromkeys(("plotly", "starlette", "strawberry", "uvicorn"), "web"),
    "statsmodels": "plot",
    "pyarrow": "parquet",
    "ray": "ray",
    "confluent_kafka": "kafka",
    "websockets": "jetstream",
    "opentelemetry": "otel",
    "tokenizers": "tokenizers",
    **dict.fromkeys(("huggingface_hub", "onnxscript", "safetensors", "torch"), "build"),
    "transformers": "build",
}


class Code(IntEnum):
    """The contract's error codes. They are gRPC's numbers, for code that must not import gRPC."""

    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class FieldmarkError(Exception):
    """A problem that the user can put right. Its message says how, and needs no traceback."""

    def __str__(self) -> str:
        return escape_controls(super().__str__())


class InvalidInput(FieldmarkError, ValueError):
    pass


class InvalidOption(InvalidInput):
    """An option's value is wrong, or does not go with another's."""


class ServerDown(FieldmarkError):
    pass


class DeviceFailed(FieldmarkError):
    """The GPU fails whatever it is given, so no account is at fault."""


class CudaUnavailable(DeviceFailed):
    def __str__(self) -> str:
        return f"CUDA cannot be used: {super().__str__()}"


class UnknownModel(FieldmarkError):
    pass


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a library's error into a message that names the file or folder at fault."""
    try:
        yield
    except (FieldmarkError, ModuleNotFoundError):
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        said = " ".join(str(error.__cause__ or error).split())
        raise FieldmarkError(f"{path} cannot be run: {said}") from error


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        named = ", ".join(str(choice) for choice in choices if choice is not None)
        raise InvalidOption(f"{option} is {value!r}; expected one of {named}")


def chosen_models(names: Collection[str], known: Collection[str]) -> list[str]:
    """The known models that are named. If none is, all but the other versions, NAME@TAG."""
    for name in names:
        if name not in known:
            raise UnknownModel(f"no model named {name[:80]!r}; the models are {', '.join(known)}")
    return [name for name in known if (name in names if names else "@" not in name)]


def missing_extra(error: ModuleNotFoundError) -> str:
    """The message for a missing module, which names the extra that installs it."""
    extra = EXTRAS.get(str(error.name), "train")
    other = " (or .[gpu] for CUDA)" if extra == "cpu" else ""
    return f'{error.name} is missing. In Fieldmark\'s folder, run: pip install ".[{extra}]"{other}'
