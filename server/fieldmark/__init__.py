"""Fieldmark tells who is behind a social-media account."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldmark.common import errors as errors

if TYPE_CHECKING:
    from fieldmark.api import *  # noqa: F403

__all__ = [
    "BatchClassifier",
    "Jetstream",
    "KafkaTopic",
    "analyze",
    "build_model",
    "cascades",
    "classify",
    "classify_frame",
    "classify_on_ray",
    "classify_to_file",
    "compare_models",
    "evaluate",
    "forecast",
    "import_model",
    "influence",
    "inspect",
    "labels",
    "list_models",
    "open_input",
    "read",
    "stream",
    "stream_to",
    "train",
]

sys.modules["fieldmark.errors"] = errors  # Its public name, as `os.path` is `posixpath`'s.


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the commands and the server load only what they need."""
    if name not in __all__:
        raise AttributeError(f"module 'fieldmark' has no attribute {name!r}")
    return getattr(import_module("fieldmark.api"), name)
