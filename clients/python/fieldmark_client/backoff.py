"""How long to wait before reopening a lost stream, and when to give up."""

from random import Random

RETRY_SECONDS = 60
FIRST_CONTACT_SECONDS = 2  # A server that has never answered is more likely a wrong address.
MIN_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.05, 2


class Backoff:
    """Exponential backoff with jitter, within a time limit for each outage."""

    def __init__(self, retry_seconds: float) -> None:
        self._retry_seconds = retry_seconds
        self._time_limit = min(retry_seconds, FIRST_CONTACT_SECONDS)
        self._outage_start: float | None = None
        self._delay = MIN_DELAY_SECONDS
        self._random = Random()  # Drawing from the global one would disturb a seeded program.

    def record_success(self) -> None:
        self._time_limit = self._retry_seconds
        self._outage_start = None
        self._delay = MIN_DELAY_SECONDS

    def record_failure(self, now: float, idle: bool) -> float | None:
        """Seconds to wait before the next attempt, or None to give up."""
        start = now if self._outage_start is None else self._outage_start
        if now - start >= self._time_limit:
            return None
        # An idle stream is reopened for the next account, and the wait for that is not an outage.
        self._outage_start = None if idle else start
        delay, self._delay = self._delay, min(2 * self._delay, MAX_DELAY_SECONDS)
        return delay * self._random.uniform(0.5, 1)
