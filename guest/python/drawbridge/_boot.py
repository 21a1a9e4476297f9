"""Prepares the interpreter for its start image, and runs scripts from that image."""

import atexit
import builtins
import gc
import importlib
import inspect
import io
import os
import random
import sys
import tempfile
import time
import zoneinfo
from types import CoroutineType, ModuleType

import drawbridge

from . import (
    _advice,
    _ahead,
    _calls,
    _charts,
    _compile,
    _concurrency,
    _data,
    _ending,
    _failure,
    _retry,
    _source,
    _thread,
    _values,
    _wire,
)

# Loaded once, into the image. Every run pays for the image's size, so rarer modules are
# imported when a script asks for them.
_PRELOAD = (
    "_strptime base64 collections copy csv functools hashlib itertools math operator "
    "statistics string textwrap urllib.parse"
).split()

_main = ModuleType("__main__")

# The exit status for line 0, as in postmortem.go.
_LINE_STATUS = 1 << 16
_is_running = False


def _execute() -> object:
    """Runs the script in `__main__`, and returns its result."""
    names = vars(_main)
    names.pop(_compile.RESULT, None)
    try:
        plain = None if _retry.amends_checks() else _compile.compile_plain(_source.text)
        if plain:
            _source.codes = plain
            statements, code = plain
            exec(statements, names)
        else:
            code = _compile.compile_script(_source.text)
            _source.codes = (code,)
        returned = eval(code, names)
        if code.co_flags & inspect.CO_COROUTINE:
            returned = _thread.run(returned)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
        return None
    result = names.pop(_compile.RESULT, returned)
    if type(result) is CoroutineType:
        result.close()
        raise TypeError("the script's last value is a coroutine that never ran: await it")
    return result


def _run() -> None:
    """Takes one script from the host, runs it and reports its end. The host calls this directly.

    If a limit stops the script, the host calls this once more, to learn at which line.
    """
    global _is_running
    if _is_running:
        os._exit(_LINE_STATUS + _source.current_line())
    _is_running = True
    random.seed()
    if _data.is_present:
        _data.reseed()
    text, in_thread, amendments = _wire.receive()
    if amendments:
        _retry.load(amendments)
    if in_thread:
        _thread.begin()
    else:
        sys.stdout = vars(sys)["__stdout__"] = _thread.unbuffered(io.FileIO("/dev/stdout", "w"))
    _source.text = _compile.tidy(text)
    try:
        try:
            result = _values.encode_result(_charts.shown(_execute()))
        finally:
            atexit._run_exitfuncs()
            if sys.stdout and not getattr(sys.stdout, "closed", True):
                sys.stdout.flush()  # the script may have put a buffer of its own there
            if _thread.active:
                _thread.flush()
                _source.remember()
    except BaseException as error:
        _failure.report(error)
    else:
        outlook = _ending.summary() if _ahead.active else None
        _wire.finish("returned", result, outlook=outlook, images=_charts.take())
    # Only a script of a thread gets here. Its result is freed first, so that it is not stored.
    result = b""
    _thread.end()
    _is_running = False


def _available_timezones() -> set[str]:
    with open("/zoneinfo/names") as names:
        return set(names.read().split())


def _rehearse() -> None:
    """Does a run's own work, so that the image has it initialised and its bytecode specialised."""
    for _ in range(20):
        _compile.compile_plain(_compile.tidy("a = [1]\nprint(a)"))
        _compile.compile_script("a = 1")
        _values.decode_value(_values.encode_arguments({"a": [1, "b"]}), None, False)
        with _thread.unbuffered(io.FileIO("/dev/null", "w")) as nowhere:
            print(1, file=nowhere)
        _wire.rehearse()


def boot() -> None:
    """Brings the interpreter to the state that every run starts from. It never returns."""
    packages, preload = (argument.split() for argument in sys.argv[1:])
    sys.path.append("/packages")
    for name in _PRELOAD:
        importlib.import_module(name)
    _concurrency.install()
    _advice.install([*(_data.PACKAGES if _data.is_present else ()), *packages])
    zoneinfo.reset_tzpath(["/zoneinfo"])
    vars(zoneinfo)["available_timezones"] = _available_timezones
    if _data.is_present:
        _data.preload()
    for name in preload:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            sys.exit(f"libraries.preload names {name}, but no folder has the module {error.name}")

    vars(builtins).update({name: getattr(drawbridge, name) for name in drawbridge.__all__})
    vars(builtins)[_compile.AWAITABLE_FORM] = _calls.awaitable_form
    vars(builtins)[_retry.CHECK] = _retry.check
    sys.modules["__main__"] = _main
    sys.argv[:] = [_source.filename]
    sys.stdin = io.TextIOWrapper(io.BytesIO(), "utf-8")
    os.environ.clear()
    os.chdir("/tmp")
    tempfile.tempdir = "/tmp"

    _rehearse()
    atexit._clear()
    gc.collect()
    gc.freeze()
    _wire.ready(_run)
    # The host copies memory inside this call. Unlike a read or write, it holds the GIL.
    time.time()
