"""What `fieldmark serve` can be told."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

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
    read_tokens: Callable[[], tuple[str, ...]] = tuple  # At the start, and at each reload.
    insecure: bool = False
    log_format: str = "text"

    @property
    def processes(self) -> int:
        """Shared worker processes."""
        return math.ceil(self.workers / CORES_PER_PROCESS)

    @property
    def fronts(self) -> int:
        return max(int(self.workers * FRONTS_PER_CORE), 1)

    @property
    def max_queued(self) -> tuple[int, int]:
        """Accounts and bytes. By default there is room for a full batch on every core."""
        scale = max(self.workers / CORES_PER_QUEUE, 1)
        accounts = self.queue_accounts or int(QUEUE_ACCOUNTS * scale)
        return accounts, (self.queue_mib or int(QUEUE_MIB * scale)) * 2**20

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
