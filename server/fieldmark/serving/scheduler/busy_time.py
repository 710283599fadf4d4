"""How busy the workers are, which is what an autoscaler needs to know."""

from time import perf_counter

from fieldmark.serving.shared_counts import SharedCount


class BusyTime:
    """A clock that runs at the share of the slots that have one of this front's batches."""

    def __init__(self, slots: int, batches: SharedCount) -> None:
        self._slots, self._batches, self._share = slots, batches, 0.0
        self._seconds, self._since = 0.0, perf_counter()

    def add_batches(self, count: int) -> None:
        """Lanes share the same cores, so more batches than slots are no busier."""
        self._batches.add(count)
        now = perf_counter()
        self._seconds += self._share * (now - self._since)
        self._since, self._share = now, self._batches.own / max(self._batches.total(), self._slots)

    def seconds(self) -> float:
        self.add_batches(0)
        return self._seconds
