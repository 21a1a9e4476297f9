"""What it takes for one interpreter to run a thread's scripts in turn."""

import _io
import asyncio
import contextlib
import gc
import io
import linecache
import os
import sys
from collections.abc import Coroutine
from typing import Any

from . import _calls, _source

FOLDER = "/thread"

active = False
_turns = 0
_streams: dict[str, io.TextIOWrapper] = {}
# One loop for all scripts, so that locks and async generators outlive theirs.
_runner = asyncio.Runner()


class _Device(io.FileIO):
    def close(self) -> None:
        """A wrapper that one script made must not close the stream for the next."""


def begin() -> None:
    """Prepares the interpreter for a thread's next script."""
    global active, _turns
    if not active:
        sys.path.append(FOLDER)
    active = True
    _turns += 1
    # Each script has a name of its own, so that a traceback can show an earlier one's lines.
    _source.filename = f"<script {_turns}>"
    _calls.forget()
    os.chdir(FOLDER)
    sys.path_importer_cache.pop(FOLDER, None)
    for name in ("stdout", "stderr"):
        if name not in _streams or not _streams[name].buffer:
            _streams[name] = unbuffered(_Device(f"/dev/{name}", "w"))
        vars(sys)[name] = vars(sys)[f"__{name}__"] = _streams[name]


def unbuffered(device: io.FileIO) -> io.TextIOWrapper:
    """What is printed to this survives a stop that Python never sees."""
    return io.TextIOWrapper(device, "utf-8", "backslashreplace", write_through=True)


def run(script: Coroutine[Any, Any, object]) -> object:
    if not active:
        return asyncio.run(script)
    try:
        return _runner.run(script)
    finally:  # no task may make its calls in a later script's name
        if tasks := asyncio.all_tasks(_runner.get_loop()):
            for task in tasks:
                task.cancel()
            _runner.run(asyncio.wait(tasks))


def flush() -> None:
    """Writes out what is still in the buffers of open files, as an exit would."""
    with contextlib.suppress(Exception):
        sys.stderr.flush()
    if os.stat("/dev/writers").st_size:
        for item in gc.get_objects():
            if issubclass(type(item), _io._IOBase):
                with contextlib.suppress(Exception):
                    item.flush()


def end() -> None:
    """Zeroes freed memory, so that it is not stored. The host lets memory grow no more by now."""
    blocks = []
    with contextlib.suppress(MemoryError):
        # The script's text is kept only if it may have left code that a later traceback shows.
        if not any(word in _source.text for word in ("def", "lambda", "class", "for")):
            linecache.cache.pop(_source.filename, None)
    for size in (4 << 20, 256 << 10):
        with contextlib.suppress(MemoryError):
            while True:
                blocks.append(bytes(size))
