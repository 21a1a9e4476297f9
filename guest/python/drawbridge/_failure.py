"""Reports an uncaught exception in terms of the script's own lines."""

import errno
import linecache
import traceback
from typing import NoReturn

from . import _advice, _source, _wire

_MAX_MESSAGE = 4000
_MAX_TRACEBACK = 12000


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [{len(text) - limit} characters cut] {text[-limit // 2 :]}"


def _keep_script_frames(report: traceback.TracebackException) -> None:
    pending = [report]
    while pending:
        current = pending.pop()
        current.stack[:] = [f for f in current.stack if f.filename == _source.FILENAME]
        linked = (current.__cause__, current.__context__, *(current.exceptions or ()))
        pending += [other for other in linked if other is not None]


def report(error: BaseException) -> NoReturn:
    if isinstance(error, MemoryError):
        _wire.finish("starved")
    if isinstance(error, OSError) and (
        error.errno == errno.ENOTSUP or type(error).__name__ == "URLError"
    ):
        error.add_note(_advice.ISOLATED)
    lines = [line + "\n" for line in _source.text.split("\n")]
    linecache.cache[_source.FILENAME] = (len(_source.text), None, lines, _source.FILENAME)
    details = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _keep_script_frames(details)
    summary = list(details.format_exception_only())
    line = details.stack[-1].lineno if details.stack else 0
    if isinstance(error, SyntaxError):
        summary = [part for part in summary if not part.startswith(" ")]
    _wire.finish(
        "raised",
        message=_cut("".join(summary).strip(), _MAX_MESSAGE),
        traceback=_cut("".join(details.format()), _MAX_TRACEBACK),
        line=line or 0,
    )
