"""The script's text, and where in it execution stands."""

import ast
import functools
import linecache
import sys
from types import FrameType

PREFIX = "<script"
filename = "<script>"
text = ""


def remember() -> None:
    """Lets a traceback show the script's lines."""
    lines = [line + "\n" for line in text.split("\n")]
    linecache.cache[filename] = (len(text), None, lines, filename)


def current_line() -> int:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return frame.f_lineno if frame else 0


@functools.cache
def _open_loop_lines() -> set[int]:
    lines: set[int] = set()
    if not any(word in text for word in ("while", "break", "return")):
        return lines
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.While) or (
            isinstance(node, ast.For | ast.AsyncFor)
            and any(isinstance(inner, ast.Break | ast.Return) for inner in ast.walk(node))
        ):
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


def in_open_loop() -> bool:
    """Reports whether a condition, and not just its items, can end an enclosing loop."""
    lines = _open_loop_lines()
    frame: FrameType | None = sys._getframe(1)
    while frame and lines:
        if frame.f_code.co_filename == filename and frame.f_lineno in lines:
            return True
        frame = frame.f_back
    return False
