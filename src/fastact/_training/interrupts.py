"""Ctrl-C during long factorisations, which compiled code would otherwise hold up."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

LONG_PRODUCTS = 1e10  # about a fifth of a second


def interruptibly(products: float, function: Callable[..., T], *args: Any) -> T:
    """Call the function, on another thread if it is long. An interrupt abandons its result."""
    if products < LONG_PRODUCTS:
        return function(*args)
    from concurrent.futures import Future  # slow to import

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future.result()
