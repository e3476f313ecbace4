"""A process's event loop, and the signals that stop it."""

import asyncio
import resource
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

from jsondrop.model import ConfigError, Unavailable
from jsondrop.observe import cancel_until_done
from jsondrop.runtime.memory import collect_cycles, tune_memory

T = TypeVar("T")

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_ENOUGH_FILES = (1_048_576, 65_536, 10_240)


def run_until_signal(main: Callable[[asyncio.Event], Awaitable[T]]) -> T:
    """`main` gets an event that SIGTERM and SIGINT set."""

    async def with_signals() -> T:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: None)  # unless `main` has a use for it
        collecting = asyncio.create_task(collect_cycles())
        try:
            return await main(stop)
        finally:
            collecting.cancel()
            # The process is ending, and one more signal must not turn its clean exit into a death.
            for number in (*_STOP_SIGNALS, signal.SIGHUP):
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_IGN)

    _raise_file_limit()
    tune_memory()
    # While a thread compiles a reloaded config, the event loop would wait 5 ms for each of its turns.
    sys.setswitchinterval(0.0002)
    try:
        return uvloop.run(with_signals())
    except ExceptionGroup as group:
        # Task groups wrap the one error that the user should be told.
        error: Exception | None = group.subgroup((ConfigError, Unavailable))
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error or group from None


def _raise_file_limit() -> None:
    """Each partition has its own connections and scratch files, and a soft limit is often 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for enough in _ENOUGH_FILES:  # macOS calls its hard limit infinite, and refuses a large soft one
        wanted = enough if hard == resource.RLIM_INFINITY else min(enough, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return


async def unless_stopped(stop: asyncio.Event, step: Coroutine[Any, Any, T]) -> T | None:
    """None if the stop came first."""
    task, stopping = asyncio.create_task(step), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        cancel_until_done(task)
        stopping.cancel()
        await asyncio.wait([task])
    return None if task.cancelled() else task.result()
