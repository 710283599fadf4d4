"""The `fieldmark` command."""

import os
import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        # Until the server takes these over there is nothing to clean up. Without a handler, a
        # container's first process would never get them.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(0))
    from fieldmark.cli import main as cli

    cli.main()


if __name__ == "__main__":
    main()
