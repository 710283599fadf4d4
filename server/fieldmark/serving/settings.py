"""What `fieldmark serve` can be told."""

from dataclasses import dataclass, field
from pathlib import Path

from loky import cpu_count


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 50051  # 0 means any free one, here and below.
    metrics_port: int = 9464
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
    tokens: tuple[str, ...] = field(default=(), repr=False)
    insecure: bool = False
    log_format: str = "text"
