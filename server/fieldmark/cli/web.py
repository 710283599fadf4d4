"""`fieldmark web`."""

import socket
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fieldmark.analysis.classifiers import SHIPPED, in_process, remote
from fieldmark.cli import options
from fieldmark.cli.connection import credentials_options
from fieldmark.cli.handles import x_token, x_token_option
from fieldmark.cli.reading import say
from fieldmark.errors import FieldmarkError
from fieldmark_client import Client, Credentials

if TYPE_CHECKING:
    from fieldmark.inference.session import Device

RETRY_SECONDS = 5  # Someone is watching a spinner.


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8050, help="0 takes any free port.")
@options.server_option
@options.device_option
@x_token_option
@credentials_options
def web(
    port: int,
    server: str | None,
    device: "Device",
    x_token_file: Path | None,
    credentials: Credentials,
) -> None:
    """Serve the web app, to this machine only."""
    import uvicorn

    from fieldmark.lookup.networks import Lookups
    from fieldmark.web.app import create_app

    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError:
            raise FieldmarkError(f"cannot listen on port {port}; choose another --port") from None
        if server:
            client = stack.enter_context(Client(server, credentials, RETRY_SECONDS))
            connect = partial(remote, client, server, SHIPPED)
        else:
            classifier = in_process(SHIPPED, None, device)
            connect = partial(lambda: classifier)
        app = create_app(connect, Lookups(x_token=x_token(x_token_file)))
        say(f"serving on http://127.0.0.1:{listener.getsockname()[1]}")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
