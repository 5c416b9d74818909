"""What a fit says about itself."""

from typing import NamedTuple


class Iteration(NamedTuple):
    """The state after one step. `seconds` counts from the start of the call to `fit`."""

    iteration: int
    objective: float
    seconds: float


class Report(NamedTuple):
    """`objective` is the summed loss plus the penalty, at the model's theta."""

    converged: bool
    n_iter: int
    objective: float
    history: tuple[Iteration, ...]

    def __repr__(self) -> str:
        return (
            f"Report(converged={self.converged}, n_iter={self.n_iter}, objective={self.objective})"
        )


class ConvergenceWarning(UserWarning):
    """A fit stopped short of the optimum."""
