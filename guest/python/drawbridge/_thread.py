"""What it takes for one interpreter to run a thread's scripts in turn."""

import _io
import contextlib
import gc
import linecache
import os

from . import _calls, _source

FOLDER = "/thread"

active = False
_turns = 0


def begin() -> None:
    """Each script has a name of its own, so that a traceback shows an earlier one's lines."""
    global active, _turns
    active, _turns = True, _turns + 1
    _source.filename = f"<script {_turns}>"
    _calls.forget()
    os.chdir(FOLDER)


def end() -> None:
    """Writes out what is still in the buffers of open files, as an exit would."""
    if any(word in _source.text for word in ("def ", "lambda", "class ")):
        _source.remember()
    else:
        linecache.cache.pop(_source.filename, None)
    if os.stat("/dev/writers").st_size:
        for item in gc.get_objects():
            if issubclass(type(item), _io._IOBase):
                with contextlib.suppress(Exception):
                    item.flush()
