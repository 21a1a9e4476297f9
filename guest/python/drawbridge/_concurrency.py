"""asyncio and the pool executors for an interpreter with no sockets and one thread."""

import asyncio
import concurrent.futures
import itertools
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import _calls

# A task that spins on sleep(0) never lets the loop go idle.
_MAX_BUSY_TURNS = 1000


class _Selector:
    """What the loop waits on: tool calls first, then its timers."""

    def __init__(self) -> None:
        self._busy_turns = 0

    def select(self, timeout: float | None) -> list[object]:
        if timeout == 0 and self._busy_turns < _MAX_BUSY_TURNS:
            self._busy_turns += 1
            return []
        self._busy_turns = 0
        if not _calls.flush():
            if timeout is None:
                raise RuntimeError("deadlock: every task awaits something that nothing will finish")
            time.sleep(timeout)
        return []


class _Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()

    def _process_events(self, _events: object) -> None:
        """There are no I/O events."""

    def _write_to_self(self) -> None:
        """No other thread can need to wake the loop."""

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """The executor has no threads to join."""


class _Policy(asyncio.events.BaseDefaultEventLoopPolicy):
    _loop_factory = _Loop


class _Future(concurrent.futures.Future[Any]):
    """Hashed by age and not address, so as_completed gives the same order every time."""

    _ages = itertools.count()

    def __init__(self) -> None:
        super().__init__()
        self._age = next(self._ages)

    def __hash__(self) -> int:
        return self._age


class ThreadPoolExecutor(concurrent.futures.Executor):
    """Runs each piece of work as it is submitted."""

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        self._open = True
        if initializer:
            initializer(*initargs)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> _Future:
        if not self._open:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = _Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._open = False


class ProcessPoolExecutor(ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        super().__init__(max_workers, "", initializer, initargs)


def _provide(module_name: str, *classes: type) -> None:
    module = sys.modules[module_name] = ModuleType(module_name)
    vars(module).update({kind.__name__: kind for kind in classes})
    vars(concurrent.futures)[module_name.rpartition(".")[2]] = module


def install() -> None:
    policy: Any = _Policy  # its stub declares child watchers, which WASI lacks
    asyncio.set_event_loop_policy(policy())
    for kind, executor in {"Thread": ThreadPoolExecutor, "Process": ProcessPoolExecutor}.items():
        broken = type(f"Broken{kind}Pool", (concurrent.futures.BrokenExecutor,), {})
        _provide(f"concurrent.futures.{kind.lower()}", executor, broken)
        vars(concurrent.futures)[executor.__name__] = executor
