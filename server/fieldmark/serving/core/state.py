"""What the supervisor tells each front, and what a front reports back."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fieldmark.engine.workload import GraphCost
from fieldmark.serving.security import Secrets
from fieldmark.serving.settings import Settings
from fieldmark_client.v1.classifier_pb2 import ModelInfo

# "leaving" only turns health to NOT_SERVING. At "closing" a front finishes its calls and exits.
Phase = Literal["serving", "leaving", "closing"]


class Wiring(NamedTuple):
    """What a front is given at its start."""

    settings: Settings  # With the ports that were reserved, in place of any 0.
    exporters: Sequence[str]  # Of traces.
    counts_file: int
    diffusion_door: int


class ServedModel(NamedTuple):
    """A model, as the worker that loaded it describes it."""

    info: ModelInfo
    provider: str
    costs: tuple[GraphCost, ...]


class GenerationState(NamedTuple):
    """One load of the models, and the workers that hold it."""

    number: int
    doors: Sequence[int]  # The isolated workers' door, then each shared worker's.
    models: Sequence[ServedModel]
    device: str  # "cuda" if there is a device process, and otherwise "cpu".
    up: Sequence[int]  # The shared workers that are ready for calls.


class ServerState(NamedTuple):
    """All that can change. It is always sent whole, so a new front needs no history."""

    generations: Sequence[GenerationState]  # New requests go to the last.
    secrets: Secrets
    phase: Phase


class FrontReport(NamedTuple):
    generations: Sequence[int]  # Those that it still has requests for, and the latest.
    open_calls: int
    probes: Sequence[float]  # When its last few health checks came, by the monotonic clock.
