"""Estimates of the distance from the optimum, from the decrease that each step promised."""

from __future__ import annotations

RATE_WINDOW = 6
LONG_RUN = 40


class Promises:
    def __init__(self) -> None:
        self.values: list[float] = []
        self.since_build = 0

    def add(self, promise: float) -> None:
        self.values.append(max(promise, 0.0))
        self.since_build += 1

    def is_racing(self) -> bool:
        return self.since_build > 1 and self.values[-1] < self.values[-2] / 8

    def still_to_come(self) -> float:
        """The promises form a roughly geometric series, whose rate the latest ones show."""
        window = min(self.since_build, max(RATE_WINDOW, self.since_build // 3) + 1)
        recent = self.values[-window:]
        if window < 3:
            return 100 * max(recent)
        latest = max(recent[-1], recent[-2] / 2)
        rate: float = (latest / max(recent[0], recent[1], 1e-300)) ** (1 / (window - 1))
        # A long run goes in fits and starts, so its last stretch must be flat as well.
        stretch = max(0, len(self.values) - LONG_RUN) // 8
        return max(latest / max(1 - rate, 0.01), sum(self.values[len(self.values) - stretch :]))


def doubt(objective: float, objective_at_build: float, tol: float) -> float:
    """A factor for an estimate. An old preconditioner hides directions that have flattened since,
    the more so the further the objective has fallen."""
    fall = objective_at_build - objective
    return min(max(fall / ((30 * tol + 1e-12) * objective + 1e-300), 1.0), 100.0)
