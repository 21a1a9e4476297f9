"""Reports an uncaught exception in terms of the script's own lines."""

import errno
import traceback

from . import _advice, _ahead, _charts, _ending, _references, _retry, _source, _thread, _wire

_MAX_MESSAGE = 4000
_MAX_TRACEBACK = 12000
_OWN = (_source.PREFIX, f"{_thread.FOLDER}/", "/packages/")


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [{len(text) - limit} characters cut] {text[-limit // 2 :]}"


def _keep_script_frames(report: traceback.TracebackException) -> None:
    pending = [report]
    while pending:
        current = pending.pop()
        current.stack[:] = [f for f in current.stack if f.filename.startswith(_OWN)]
        linked = (current.__cause__, current.__context__, *(current.exceptions or ()))
        pending += [other for other in linked if other is not None]


def _add_advice(error: OSError) -> None:
    if error.errno == errno.ENOTSUP or type(error).__name__ == "URLError":
        error.add_note(_advice.ISOLATED)
    if _thread.active and error.errno == errno.EBADF:
        error.add_note(_advice.STALE)
    if not _thread.active and _thread.FOLDER in str(error):
        error.add_note(_advice.NO_THREAD)


def _last_line(error: BaseException) -> int:
    """Takes next to no memory, unlike a traceback's text."""
    line, entry = 0, error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename == _source.filename:
            line = entry.tb_lineno or line
        entry = entry.tb_next
    return line


def report(error: BaseException) -> None:
    """Tells the host that the script has ended with an exception."""
    if isinstance(error, MemoryError):
        return _wire.finish("starved", line=_last_line(error))
    if isinstance(error, OSError):
        _add_advice(error)

    _source.remember()
    details = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _keep_script_frames(details)
    summary = list(details.format_exception_only())
    own = [frame for frame in details.stack if frame.filename == _source.filename]
    line = own[-1].lineno if own else 0
    if isinstance(error, SyntaxError):
        summary = [part for part in summary if not part.startswith(" ")]

    if _ahead.active and _retry.is_in_doubt(error):
        _ending.halt(_ending.DEPENDS, line or 0, error)
    _wire.finish(
        "raised",
        message=_cut(_references.readable("".join(summary).strip()), _MAX_MESSAGE),
        traceback=_cut("".join(details.format()), _MAX_TRACEBACK),
        line=line or 0,
        outlook=_ending.summary(error) if _ahead.active else None,
        images=_charts.take(),
    )
