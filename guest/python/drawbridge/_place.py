"""Places in the script, finer than lines. Only a look-ahead uses them, so nothing is reset."""

import ast
import functools
import sys
import typing
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import _source

type Point = tuple[int, int]  # a line and a column


class Span(NamedTuple):
    start: Point
    end: Point

    def covers(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


def span_of(node: Any) -> Span:
    return Span((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))


class Frame(NamedTuple):
    """Where one of the script's own frames stands."""

    code: CodeType
    span: Span


class Place:
    """One path of calls through the script. The same helper is a new place for each caller."""

    def __init__(self, frames: list[Frame]) -> None:
        self.frames = frames  # innermost first
        self.lines = [frame.span.start[0] for frame in frames]
        self.line = self.lines[0] if frames else 0
        # The same in another interpreter that runs the same script.
        self.name = " ".join("{}:{}".format(*frame.span.end) for frame in frames)


_spans: dict[int, tuple[CodeType, list[Span]]] = {}
_places: dict[tuple[int, ...], Place] = {}


def spans_in(code: CodeType) -> list[Span]:
    """The span of the instruction at offset n is at index n // 2."""
    if id(code) not in _spans:
        spans = [
            Span((line or 0, column or 0), (end_line or 0, end_column or 0))
            for line, end_line, column, end_column in code.co_positions()
        ]
        _spans[id(code)] = code, spans  # holding the code keeps its id from being reused
    return _spans[id(code)][1]


def here() -> Place:
    """Returns where the script stands. The same path of calls always gives the same object."""
    own: list[FrameType] = []
    key: tuple[int, ...] = ()
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_filename == _source.filename:
            own.append(frame)
            key += id(frame.f_code), frame.f_lasti
        frame = frame.f_back
    if key not in _places:
        _places[key] = Place([Frame(f.f_code, spans_in(f.f_code)[f.f_lasti // 2]) for f in own])
    return _places[key]


@functools.cache
def tree() -> ast.Module:
    return ast.parse(_source.text)


def header(statement: ast.AST) -> list[ast.AST]:
    """Every node of a statement, but for the statements that it holds."""
    nested = ast.stmt | ast.ExceptHandler | ast.match_case
    parts = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, nested)]
    return [node for part in parts for node in ast.walk(part)]


def statements_in(node: ast.AST) -> list[ast.stmt]:
    """The statements directly inside a node, in order, with those of its handlers and cases."""
    found: list[ast.stmt] = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            found.append(child)
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            found += child.body
    return found


@functools.cache
def enclosing(span: Span) -> list[ast.stmt]:
    """The statements around a span, innermost first."""
    around: list[ast.stmt] = []
    while inner := [
        statement
        for statement in statements_in(around[0] if around else tree())
        if span_of(statement).covers(span)
    ]:
        around.insert(0, inner[0])
    return around


def _statements_around(place: Place) -> list[ast.stmt]:
    """The statements around a place's innermost frame, innermost first."""
    return enclosing(place.frames[0].span) if place.frames else []


def _nodes_at(place: Place) -> list[ast.AST]:
    """The header of the statement at a place."""
    around = _statements_around(place)
    return header(around[0]) if around else []


@functools.cache
def comparands(place: Place) -> list[ast.expr]:
    """The operands of the comparison at a place, if it is one."""
    for node in _nodes_at(place):
        if isinstance(node, ast.Compare) and span_of(node) == place.frames[0].span:
            return [node.left, *node.comparators]
    return []


@functools.cache
def names_beside(place: Place) -> set[str]:
    """The names in the statement at a place."""
    return {node.id for node in _nodes_at(place) if isinstance(node, ast.Name)}


@functools.cache
def catches_missing_keys(place: Place) -> bool:
    """Reports whether the script is ready for a KeyError at a place."""
    tries = [node for node in _statements_around(place) if isinstance(node, ast.Try)]
    handlers = [handler for node in tries for handler in node.handlers]
    caught = [ast.unparse(handler.type) for handler in handlers if handler.type]
    return any("KeyError" in names or "LookupError" in names for names in caught)


@functools.cache
def fallback(place: Place) -> str | int | None:
    """The constant in the likes of `result["owner"] or "nobody"`, if that is at a place."""
    for node in _nodes_at(place):
        match node:
            case ast.BoolOp(
                op=ast.Or(),
                values=[ast.Subscript() | ast.Call() as first, ast.Constant(value=value)],
            ):
                is_here = place.frames[0].span in (span_of(node), span_of(first))
                if is_here and type(value) in (str, int):
                    return typing.cast(str | int, value)
    return None


@functools.cache
def only_prints(place: Place) -> bool:
    """Reports whether a place is inside a statement that prints or logs."""
    printers = ("print", "debug", "info", "warning", "error")
    match _statements_around(place)[:1]:
        case [ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)))]:
            return name in printers
    return False


def _loops_around(place: Place) -> list[ast.stmt]:
    around = [statement for frame in place.frames for statement in enclosing(frame.span)]
    return [node for node in around if isinstance(node, ast.While | ast.For | ast.AsyncFor)]


@functools.cache
def in_open_loop(place: Place) -> bool:
    """Reports whether a condition, and not just its items, can end a loop around a place."""
    if not any(word in _source.text for word in ("while", "break", "return")):
        return False
    return any(
        isinstance(node, ast.While | ast.Break | ast.Return)
        for loop in _loops_around(place)
        for node in ast.walk(loop)
        if node is loop or not isinstance(node, ast.While)
    )


@functools.cache
def in_while_loop(place: Place) -> bool:
    """Reports whether every loop around a place is a while loop, and there is one."""
    loops = _loops_around(place)
    return bool(loops) and all(isinstance(loop, ast.While) for loop in loops)
