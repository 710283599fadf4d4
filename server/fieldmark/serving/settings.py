"""What `fieldmark serve` can be told."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from loky import cpu_count

# The GIL lets one process's threads fill about two cores on profiles, and all of them on
# pictures. Past eight processes, the front process is the limit.
CORES_PER_PROCESS, MAX_PROCESSES = 2, 8
SHARED_LANES = 3  # Light, heavy and GPU.


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051  # 0 means any free one, here and below.
    metrics_port: int = 9464
    http_port: int | None = None
    health_port: int | None = None
    own_models: Path | None = None
    device: str = "auto"
    workers: int = field(default_factory=cpu_count)
    queue_accounts: int = 4096
    queue_mib: int = 64
    max_streams: int = 1024
    max_connection_age: float | None = None
    grace: float = 10
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    read_tokens: Callable[[], tuple[str, ...]] = tuple  # At the start, and at each reload.
    insecure: bool = False
    log_format: str = "text"

    @property
    def threads_per_process(self) -> list[int]:
        """For each shared worker process: a thread for each lane on each of its cores."""
        processes = min(math.ceil(self.workers / CORES_PER_PROCESS), MAX_PROCESSES)
        return [
            SHARED_LANES * len(range(first, self.workers, processes)) for first in range(processes)
        ]

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
