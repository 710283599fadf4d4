"""`fieldmark serve`."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from fieldmark.cli import options
from fieldmark.cli.connection import SECRET_FILE, read_tokens
from fieldmark.common.logs import configure_logging
from fieldmark.serving.settings import Settings

PORT = click.IntRange(0, 65535)
COUNT = click.IntRange(1, 10**9)


@click.command()
@click.option("--host", default=Settings.host, help="The address for gRPC, HTTP and metrics.")
@click.option("--port", type=PORT, default=Settings.port, help="For gRPC. 0 takes any free port.")
@click.option(
    "--metrics-port", type=PORT, default=Settings.metrics_port, help="For Prometheus. 0 likewise."
)
@click.option("--http-port", type=PORT, help="Also serve POST /v1/classify here. 0 likewise.")
@click.option("--health-port", type=PORT, help="Also answer health checks here, without TLS.")
@options.models_option
@click.option(
    "--allow-label-changes", is_flag=True, help="Let a reload change a served model's labels."
)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "cpu-process"]),
    default=Settings.device,
    help="Where the picture and token graphs run. auto takes CUDA if it works. "
    "cpu-process runs a GPU's path on the CPU, to test it.",
)
@click.option(
    "--workers", type=click.IntRange(1, 1024), help="Cores to use. All of them by default."
)
@click.option(
    "--queue-accounts",
    type=COUNT,
    help="The most queued at once. By default 4,096, or 512 a worker if that is more.",
)
@click.option("--queue-mib", type=COUNT, help="Likewise, in MiB: 64, or 8 a worker.")
@click.option(
    "--max-streams",
    type=COUNT,
    default=Settings.max_streams,
    help="Streams open at once, and as many HTTP connections.",
)
@click.option(
    "--max-connection-age",
    type=options.NumberRange(1, 10**6),
    metavar="SECONDS",
    help="Close connections and streams this old, so that callers spread over replicas.",
)
@click.option(
    "--grace",
    type=options.NumberRange(0, 3600),
    default=Settings.grace,
    metavar="SECONDS",
    help="How long open calls go on after SIGTERM.",
)
@click.option("--tls-cert", type=SECRET_FILE, help="The server's certificate chain, as PEM.")
@click.option("--tls-key", type=SECRET_FILE, help="Its private key.")
@click.option("--tls-client-ca", type=SECRET_FILE, help="Require certificates that this CA signed.")
@click.option(
    "--token-file",
    type=SECRET_FILE,
    help="Require one of these bearer tokens, one per line. Or set FIELDMARK_TOKEN.",
)
@click.option("--insecure", is_flag=True, help="Listen beyond loopback without TLS or a check.")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
def serve(token_file: Path | None, **given: Any) -> None:
    """Serve the models over gRPC and HTTP. Ports open once they are warm.

    SIGHUP reloads the models, certificates and tokens.
    """
    import uvloop

    from fieldmark.serving.supervisor.server import Server

    chosen = {name: value for name, value in given.items() if value is not None}
    read = partial(read_tokens, token_file)
    is_rereadable = token_file and token_file.is_file()  # A pipe can be read only once.
    settings = Settings(**chosen)
    configure_logging(settings.log_format)

    async def run() -> None:
        await Server(settings, read if is_rereadable else cache(read)).run()

    uvloop.run(run())
