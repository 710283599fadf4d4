"""The options of `fieldmark serve`, and the sizes that follow from them."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from random import uniform

from loky import cpu_count

# The GIL lets one worker process's threads fill about two cores.
CORES_PER_PROCESS = 2
FRONTS_PER_CORE = 2 / 3  # About the share of a lone profile's CPU time that its message takes.
QUEUE_ACCOUNTS, QUEUE_MIB, CORES_PER_QUEUE = 4096, 64, 8


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051  # 0 means any free one, here and below.
    metrics_port: int = 9464
    http_port: int | None = None
    health_port: int | None = None
    own_models: Path | None = None
    allow_label_changes: bool = False
    device: str = "auto"
    workers: int = field(default_factory=cpu_count)
    queue_accounts: int | None = None
    queue_mib: int | None = None
    max_streams: int = 1024
    max_connection_age: float | None = None
    grace: float = 10
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    insecure: bool = False
    log_format: str = "text"

    @property
    def processes(self) -> int:
        """The number of shared worker processes."""
        return math.ceil(self.workers / CORES_PER_PROCESS)

    @property
    def fronts(self) -> int:
        return max(int(self.workers * FRONTS_PER_CORE), 1)

    @property
    def max_queued(self) -> tuple[int, int]:
        """The queue's bounds, in accounts and bytes. By default every core's full batch fits."""
        scale = max(self.workers / CORES_PER_QUEUE, 1)
        accounts = self.queue_accounts or int(QUEUE_ACCOUNTS * scale)
        return accounts, (self.queue_mib or int(QUEUE_MIB * scale)) * 2**20

    def draw_lifetime(self) -> float | None:
        """Seconds for one connection or stream, varied so that callers do not all move at once."""
        return self.max_connection_age and self.max_connection_age * uniform(0.9, 1.1)

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
