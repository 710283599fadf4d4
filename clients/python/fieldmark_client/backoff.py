"""When to open a lost stream again, and when to give up."""

import time
from random import uniform

from grpc import StatusCode

from fieldmark_client.messages import RequestError

# A proxy that loses its server resets the stream, which gRPC reports as any of these.
LOST = (StatusCode.UNAVAILABLE, StatusCode.INTERNAL, StatusCode.CANCELLED, StatusCode.UNKNOWN)
RETRY_SECONDS = 60
FIRST_CONTACT_SECONDS = 2  # A server that has never answered is more likely a wrong address.
FIRST_WAIT, LONGEST_WAIT = 0.05, 2


class Backoff:
    def __init__(self, retry_seconds: float) -> None:
        self._retry_seconds = retry_seconds
        self._contacted = False
        self._failing_since: float | None = None
        self._wait = FIRST_WAIT

    def answered(self) -> None:
        self._contacted = True
        self._failing_since, self._wait = None, FIRST_WAIT

    def wait_after(self, error: RequestError, idle: bool) -> float:
        """Seconds to wait before the next try. Raises the error if there should be none."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        patience = self._retry_seconds
        if not self._contacted:
            patience = min(patience, FIRST_CONTACT_SECONDS)
        if error.code not in LOST or now - self._failing_since >= patience:
            raise error
        if idle:  # The next try waits for an account, and that time is no part of an outage.
            self._failing_since = None
        wait, self._wait = self._wait, min(2 * self._wait, LONGEST_WAIT)
        return wait * uniform(0.5, 1)
