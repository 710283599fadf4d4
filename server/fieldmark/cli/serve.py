"""`fieldmark serve`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.cli import options

if TYPE_CHECKING:
    from fieldmark.inference.session import Device

PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--host", default="127.0.0.1", help="The address for gRPC and metrics.")
@click.option("--port", type=PORT, default=50051, help="For gRPC. 0 takes any free port.")
@click.option("--metrics-port", type=PORT, default=9464, help="For Prometheus. 0 likewise.")
@options.models_option
@options.device_option
@click.option(
    "--workers", type=click.IntRange(min=1), help="Batches run at once. One per core by default."
)
def serve(
    host: str,
    port: int,
    metrics_port: int,
    own_models: Path | None,
    device: "Device",
    workers: int | None,
) -> None:
    """Serve the models over gRPC. The port opens once they are warm."""
    import uvloop

    from fieldmark.inference.engine import load_engine
    from fieldmark.inference.workload import usable_cores
    from fieldmark.serving.server import serve_until_signalled

    engine = load_engine(own_models, device)
    uvloop.run(serve_until_signalled(engine, host, port, metrics_port, workers or usable_cores()))
