"""The script's text, and the line that it is executing."""

import linecache
import sys
from types import CodeType, FrameType

PREFIX = "<script"
filename = "<script>"
text = ""
# What the text was compiled to.
codes: tuple[CodeType, ...] = ()


def remember() -> None:
    """Lets a traceback show the script's lines."""
    lines = [line + "\n" for line in text.split("\n")]
    linecache.cache[filename] = (len(text), None, lines, filename)


def current_line() -> int:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != filename:
        frame = frame.f_back
    if not frame:
        return 0
    return frame.f_lineno or _line_before(frame)


def _line_before(frame: FrameType) -> int:
    """Some instructions, such as a loop's jump back, belong to no line."""
    lines = [line for at, _, line in frame.f_code.co_lines() if line and at <= frame.f_lasti]
    return lines[-1] if lines else 0
