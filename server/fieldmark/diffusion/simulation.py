"""Draw cascades from a Hawkes model."""

import heapq
import math
from random import Random

from fieldmark.diffusion.cascade import MAX_VALUE, Cascade
from fieldmark.diffusion.hawkes import PARETO_SHAPE, Hawkes

MAX_EVENTS = 1_000_000
MAX_TRIES = 20  # Per event allowed. In a nearly depleted population, most draws are rejected.


def simulate(
    hawkes: Hawkes,
    seen: Cascade | None = None,
    horizon: float = math.inf,
    seed: int = 0,
    max_events: int = MAX_EVENTS,
) -> Cascade:
    """Continue `seen` from its horizon, or else a root with mark 1. New marks are Pareto.

    If `max_events` is reached, the result's horizon is its last event.
    """
    random = Random(seed)
    seen = seen or Cascade([0])
    times, marks = seen.times.tolist(), seen.marks.tolist()
    productivity = hawkes.productivity
    # One entry per event: the time of its next reshare, its own time, and the reshares expected
    # of it in all and after that one.
    pending: list[tuple[float, float, float, float]] = []

    def schedule(event_time: float, expected: float, left: float) -> None:
        if (left := left - random.expovariate(1)) > 0:
            span = math.log(expected / left) / hawkes.theta
            lag = hawkes.c * math.expm1(min(span, 100)) if hawkes.is_power_law else span
            heapq.heappush(pending, (event_time + lag, event_time, expected, left))

    tails = hawkes.survival(seen.horizon - seen.times).tolist()
    for event_time, mark, tail in zip(times, marks, tails, strict=True):
        expected = productivity * max(mark, 1) ** hawkes.beta
        schedule(event_time, expected, expected * tail)
    for _ in range(MAX_TRIES * max_events):
        if not pending or pending[0][0] > min(horizon, MAX_VALUE) or len(times) >= hawkes.N:
            return Cascade(times, marks, max(horizon, seen.horizon), id=seen.id)
        if len(times) >= max_events:
            break
        now, *parent = heapq.heappop(pending)
        schedule(*parent)
        if random.random() >= len(times) / hawkes.N:
            times.append(max(now, times[-1]))
            marks.append(min(random.paretovariate(PARETO_SHAPE), MAX_VALUE) if hawkes.beta else 1)
            expected = productivity * marks[-1] ** hawkes.beta
            schedule(now, expected, expected)
    return Cascade(times, marks, id=seen.id)
