"""Start a server, stream the invented accounts through it, and print what it makes of them."""

import re
import subprocess
import sys
from pathlib import Path

FIELDMARK = [sys.executable, "-m", "fieldmark"]
ACCOUNTS = Path(__file__).with_name("accounts.jsonl")


def main() -> int:
    print("Starting the server. The first start compiles its text kernels.", file=sys.stderr)
    serve = [*FIELDMARK, "serve", "--port", "0", "--metrics-port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print(line, end="", file=sys.stderr)
                if ready := re.search(r"serving on (\S+)", line):
                    print(file=sys.stderr)
                    return subprocess.call([*FIELDMARK, "classify", ACCOUNTS, "--server", ready[1]])
            return 1
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
