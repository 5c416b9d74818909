"""The history of a fit, its progress bar and its callback."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from fastact._report import Iteration

Callback = Callable[[Iteration], object]


class Monitor:
    def __init__(self, max_iter: int, progress: bool, callback: Callback | None) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {callback!r:.60}")
        self.started, self.callback = time.perf_counter(), callback
        self.max_iter, self.objective_unit = max_iter, 1.0
        self.history: list[Iteration] = []
        self.bar: Any = None
        if progress:
            try:
                from tqdm.auto import tqdm
            except ImportError as error:
                raise ImportError("progress=True needs tqdm, from the extra [progress]") from error
            self.bar = tqdm(desc="fit")

    def has_steps_left(self) -> bool:
        return len(self.history) < self.max_iter

    def record(self, objective: float) -> bool:
        """Note one iteration. Return whether the callback asks to stop."""
        objective *= self.objective_unit
        step = Iteration(len(self.history) + 1, objective, time.perf_counter() - self.started)
        self.history.append(step)
        if self.bar is not None:
            self.bar.set_postfix_str(f"objective={objective:.8g}", refresh=False)
            self.bar.update()
        return self.callback is not None and bool(self.callback(step))

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
