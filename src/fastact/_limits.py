"""Sizes past which input is refused. Each is far above real use."""

MAX_CLASSES = 100_000
MAX_THETA_SIZE = 2**28


def check_theta_size(k: int, n: int) -> None:
    if k > MAX_CLASSES:
        raise ValueError(f"{k:,} classes or outputs are over the limit of {MAX_CLASSES:,} classes")
    if k * (n + 1) > MAX_THETA_SIZE:
        raise ValueError(
            f"{k:,} classes by {n:,} columns make a theta of {k * (n + 1):,} entries, "
            f"over the limit of {MAX_THETA_SIZE:,}"
        )
