"""What the supervisor tells each front, and what a front reports back."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from fieldmark.serving.secrets import SecretValues
from fieldmark.serving.settings import Settings

# "leaving" only turns health to NOT_SERVING. At "closing" a front finishes its calls and exits.
Phase = Literal["serving", "leaving", "closing"]


class WorkerDoors(NamedTuple):
    """The descriptors by which a front reaches one generation's workers."""

    isolated: int
    shared: Sequence[int]

    @property
    def all(self) -> list[int]:
        return [self.isolated, *self.shared]


class Wiring(NamedTuple):
    """What a front is given once."""

    settings: Settings  # With the ports that were reserved, in place of any 0.
    exporters: Sequence[str]  # Of traces.
    counts_file: int
    worker_doors: Sequence[WorkerDoors]
    diffusion_door: int


class GenerationState(NamedTuple):
    """One load of the models, and the workers that hold it."""

    number: int
    doors: int  # Its place in `Wiring.worker_doors`.
    models: Sequence[bytes]  # Each is a `ModelInfo`.
    has_device: bool
    up: Sequence[int]  # The shared workers that are ready for calls.


class ServerState(NamedTuple):
    """Sent whole at every change, so a new front needs nothing of what came before."""

    generations: Sequence[GenerationState]  # New requests go to the last.
    secrets: SecretValues
    phase: Phase


class FrontReport(NamedTuple):
    generations: Sequence[int]  # Those that it still has requests for, and the latest.
    open_calls: int
    probes: Sequence[float]  # When its last few health checks came, by the monotonic clock.
