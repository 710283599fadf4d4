"""What HTTP holds of the server's bounds: bytes of its budget, and connections."""

from collections.abc import Callable

from fieldmark.serving.budget import SMALL_BYTES, ByteBudget
from fieldmark.serving.errors import RequestRefused
from fieldmark.serving.shared_counts import SharedCount

SPARE_CONNECTIONS = 128  # For each front.


class Reservation:
    """One message's part of the byte budget."""

    __slots__ = ("_budget", "_counted", "_size")

    def __init__(self, budget: ByteBudget) -> None:
        self._budget = budget
        self._size = self._counted = 0

    def grow(self, size: int) -> None:
        """Raises `RequestRefused` if the budget is spent."""
        self._size += size
        if self._size > SMALL_BYTES:
            self._budget.take(self._size - self._counted)
            self._counted = self._size

    def add(self, size: int) -> None:
        """For bytes that it is too late to refuse."""
        self._budget.add(size)
        self._counted += size

    def release(self) -> None:
        if self._counted:
            self._budget.release(self._counted)
            self._size = self._counted = 0


class ConnectionLimit:
    """Connections past the server's limit are spares, kept only to see if they bring a probe.

    The oldest spare makes way for a new one, so however many are held open, a probe gets in.
    """

    def __init__(self, limit: int, count: SharedCount) -> None:
        self._limit, self._count = limit, count
        self._spares: dict[object, Callable[[], None]] = {}  # Oldest first.

    def admit(self, connection: object) -> bool:
        """Count it, if there is room."""
        if is_admitted := self._count.add_within(1, self._limit):
            self._spares.pop(connection, None)
        return is_admitted

    def add_spare(self, connection: object, evict: Callable[[], None]) -> None:
        self._spares[connection] = evict
        if len(self._spares) > SPARE_CONNECTIONS:
            self._spares.pop(next(iter(self._spares)))()

    def remove(self, connection: object, was_admitted: bool) -> None:
        self._spares.pop(connection, None)
        if was_admitted:
            self._count.add(-1)

    def refusal(self) -> RequestRefused:
        reason = f"the limit of {self._limit:,} open connections is reached"
        return RequestRefused("overloaded", reason)
