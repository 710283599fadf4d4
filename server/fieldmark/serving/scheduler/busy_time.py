"""How busy the workers are, which is what an autoscaler needs to know."""

from threading import Lock
from time import perf_counter


class BusyTime:
    """A clock that runs at the share of the slots that have a batch."""

    def __init__(self, slots: int) -> None:
        self._slots, self._share = slots, 0.0
        self._seconds, self._since = 0.0, perf_counter()
        self._lock = Lock()  # Another thread reads it, and must never see it go back.

    def set_running(self, batches: int) -> None:
        """Lanes share the same cores, so more batches than slots are no busier."""
        with self._lock:
            now = perf_counter()
            self._seconds += self._share * (now - self._since)
            self._since, self._share = now, min(batches / self._slots, 1)

    def seconds(self) -> float:
        with self._lock:
            return self._seconds + self._share * (perf_counter() - self._since)
