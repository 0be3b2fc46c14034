"""Runs synchronous code on the event loop, and suspends it while it waits.

The board's rules are synchronous. In a worker thread, each round trip to PostgreSQL would have to take
the GIL back from the event loop, which costs more than the statement.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from greenlet import getcurrent, greenlet

from muffin_server.store.base import T


class _SuspendableCall(greenlet):
    pass


async def run_in_greenlet(function: Callable[[], T]) -> T:
    """Call `function`. It must block only through `suspend_until`, which also raises any cancellation."""
    call = _SuspendableCall(function)
    value: Any = call.switch()
    while not call.dead:
        try:
            result = await value
        except BaseException as error:
            value = call.throw(error)
        else:
            value = call.switch(result)
    return value  # type: ignore[no-any-return]


def can_suspend() -> bool:
    """Return whether the caller runs under `run_in_greenlet`."""
    return isinstance(getcurrent(), _SuspendableCall)


def suspend_until(awaitable: Awaitable[T]) -> T:
    """Await `awaitable` from synchronous code. Requires `can_suspend()`."""
    parent = getcurrent().parent
    assert parent is not None
    result: T = parent.switch(awaitable)
    return result
