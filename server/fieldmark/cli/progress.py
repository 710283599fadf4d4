"""The progress of a long run, on standard error."""

from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from fieldmark.cli.messages import warn

if TYPE_CHECKING:
    from fieldmark.api import Reading

DELAY_SECONDS, INTERVAL_SECONDS = 5, 15


class Progress(tqdm):  # type: ignore[type-arg]
    """Whole lines, since a bar that redraws itself would garble a log, or results in a terminal."""

    monitor_interval = 0  # tqdm's monitor thread is needed only when `miniters` is over 1.

    def __init__(self, reading: "Reading") -> None:
        self._log = reading.log
        super().__init__(
            bar_format="so far {n:,} read{postfix} [{elapsed}]",
            delay=DELAY_SECONDS,
            mininterval=0,
            miniters=0,
            leave=False,
        )
        self._log.on_progress = lambda: self.update(self._log.read - self.n)

    def display(self, msg: Any = None, pos: Any = None) -> None:
        if msg is None:  # Otherwise tqdm is erasing its bar.
            self.mininterval = INTERVAL_SECONDS
            self.postfix = f"{self._log.accounts:,} accounts done" if self._log.accounts else ""
            warn(str(self))
