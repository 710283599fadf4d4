"""A temporary folder that is removed however this process ends."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Its input ends when this process does, even by SIGKILL.
REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


class ScratchFolder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="fieldmark-"))
        self._remover = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", REMOVER, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Out of reach of the terminal's signals.
        )

    def remove(self, is_in_use: bool) -> None:
        """A thread that is using it may write more, which goes once this process has ended."""
        shutil.rmtree(self.path, ignore_errors=True)
        if not is_in_use:
            self._remover.communicate()
