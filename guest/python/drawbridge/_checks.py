"""Reads a script's `if` and `assert` statements, to tell which way is the failure."""

import ast
import functools
from typing import NamedTuple

from . import _place, _words
from ._place import Span, span_of

type Function = ast.FunctionDef | ast.AsyncFunctionDef

_MUTATORS = ("append", "add", "extend", "update", "insert", "setdefault")
_MAX_CALL_DEPTH = 3


class Check(NamedTuple):
    statement: ast.If | ast.Assert
    # The truth of the test that means failure, or None if neither arm looks like one.
    fails_if: bool | None

    @property
    def test(self) -> Span:
        return span_of(self.statement.test)

    @property
    def name(self) -> str:
        return name_of(self.statement)

    @property
    def failure_arm(self) -> list[ast.stmt]:
        if isinstance(self.statement, ast.Assert):
            return [self.statement]
        if self.fails_if is None:
            return []
        return self.statement.body if self.fails_if else self.statement.orelse


def name_of(statement: ast.stmt) -> str:
    return f"{statement.lineno}:{statement.col_offset}"


def _exits(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="exit") | ast.Attribute(attr="exit"))):
            return True
    return False


def _speaks_of_trouble(statement: ast.stmt) -> bool:
    for node in _place.header(statement):
        match node:
            case ast.Name(id=text) | ast.Attribute(attr=text) | ast.Constant(value=str(text)):
                if text != "stderr" and _words.means_trouble(text):
                    return True
    return False


def _trouble_in(arm: list[ast.stmt]) -> int:
    """Rates how much an arm looks like the handling of a failure."""
    if any(isinstance(statement, ast.Raise) or _exits(statement) for statement in arm):
        return 2
    simple = [statement for statement in arm if not _place.statements_in(statement)]
    return int(any(map(_speaks_of_trouble, simple)))


def _is_guard_clause(statement: ast.If) -> bool:
    """Matches the likes of `if not ok: continue` and `if a != b: return`."""
    match statement.test:
        case ast.UnaryOp(op=ast.Not()) | ast.Compare(ops=[ast.NotEq() | ast.NotIn()]):
            return not statement.orelse and isinstance(
                statement.body[-1], ast.Continue | ast.Return
            )
    return False


@functools.cache
def _check_of(statement: ast.If | ast.Assert) -> Check:
    if isinstance(statement, ast.Assert):
        return Check(statement, False)
    if_true, if_false = _trouble_in(statement.body), _trouble_in(statement.orelse)
    if if_true != if_false:
        return Check(statement, if_true > if_false)
    return Check(statement, True if _is_guard_clause(statement) else None)


def _all_statements(node: ast.AST, *, into_functions: bool) -> list[ast.stmt]:
    found = []
    for statement in _place.statements_in(node):
        found.append(statement)
        if into_functions or not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            found += _all_statements(statement, into_functions=into_functions)
    return found


def checks_in(tree: ast.Module) -> list[Check]:
    statements = _all_statements(tree, into_functions=True)
    return [_check_of(node) for node in statements if isinstance(node, ast.If | ast.Assert)]


def checks_around(span: Span) -> list[Check]:
    """The checks whose statements hold a span, innermost first."""
    around = _place.enclosing(span)
    return [_check_of(node) for node in around if isinstance(node, ast.If | ast.Assert)]


class Region(NamedTuple):
    """Code that runs only if a check passes."""

    span: Span
    # The check is made afresh each time that execution enters this frame's span.
    entry: _place.Frame


class Consequence(NamedTuple):
    """What follows if a result fails the checks that are being made at a place."""

    regions: list[Region]
    stops: bool


def _rest_of(body: list[ast.stmt], after: _place.Frame) -> Region:
    whole = Span(span_of(body[0]).start, span_of(body[-1]).end)
    return Region(Span(after.span.end, whole.end), _place.Frame(after.code, whole))


def _left_by(escape: ast.stmt, frames: list[_place.Frame]) -> Region | None:
    """The code that an escape from the first frame jumps over. None means all that is left."""
    raises = isinstance(escape, ast.Raise | ast.Assert)
    for frame in frames if raises else frames[:1]:
        for node in _place.enclosing(frame.span):
            if isinstance(node, ast.Try) and raises and node.handlers:
                if frame.span.end <= span_of(node.body[-1]).end:
                    return _rest_of(node.body, frame)
            elif isinstance(node, ast.For | ast.AsyncFor | ast.While) and not raises:
                return _rest_of(node.body, frame) if isinstance(escape, ast.Continue) else None
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                if isinstance(escape, ast.Return):
                    return _rest_of(node.body, frame)
                break
    return None


def _escape_of(check: Check) -> ast.stmt | None:
    """The statement with which a check may leave out what follows it."""
    if check.failure_arm:
        return check.failure_arm[-1]
    assert isinstance(check.statement, ast.If)
    last = check.statement.body[-1]
    return last if isinstance(last, ast.Continue) else None


@functools.cache
def consequence(place: _place.Place) -> Consequence | None:
    """Returns None if the place is in the test of no check."""
    regions = []
    stops = False
    for depth, frame in enumerate(place.frames):
        checks = checks_around(frame.span)
        if not checks or not checks[0].test.covers(frame.span):
            continue
        check = checks[0]
        test = _place.Frame(frame.code, check.test)
        regions.append(Region(Span(check.test.end, span_of(check.statement).end), test))

        escape = _escape_of(check)
        if isinstance(escape, ast.Raise | ast.Assert | ast.Continue | ast.Break | ast.Return):
            if skipped := _left_by(escape, [test, *place.frames[depth + 1 :]]):
                regions.append(skipped)
            else:
                stops = True
        elif escape is not None and _exits(escape):
            stops = True
    return Consequence(regions, stops) if regions else None


@functools.cache
def left_on_error(place: _place.Place) -> list[Region]:
    """The code that a script takes care to leave out if the call at a place raises."""
    for depth, frame in enumerate(place.frames):
        for node in _place.enclosing(frame.span):
            if not isinstance(node, ast.Try) or not node.handlers:
                continue
            is_after_body = frame.span.end > span_of(node.body[-1]).end
            if is_after_body:
                continue
            entry = _place.Frame(frame.code, span_of(node.body[0]))
            regions = [Region(span_of(statement), entry) for statement in node.orelse]
            escape = node.handlers[0].body[-1]
            if isinstance(escape, ast.Continue | ast.Return):
                after = _place.Frame(frame.code, span_of(node))
                if skipped := _left_by(escape, [after, *place.frames[depth + 1 :]]):
                    regions.append(skipped)
            return regions
    return []


@functools.cache
def checks_after(place: _place.Place) -> list[_place.Place]:
    """The places of the checks, with an arm for failure, that a value made at a place goes into."""
    places = []
    for depth, frame in enumerate(place.frames):
        for statement in sorted(downstream(frame.span), key=span_of):
            if isinstance(statement, ast.If | ast.Assert) and _check_of(statement).failure_arm:
                test = _place.Frame(frame.code, span_of(statement.test))
                places.append(_place.Place([test, *place.frames[depth + 1 :]]))
    return places


def _stored_names(nodes: list[ast.AST]) -> set[str]:
    """The variables that some nodes assign, or put something into."""
    names = set()
    for node in nodes:
        match node:
            case ast.Name(ctx=ast.Store()):
                names.add(node.id)
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                names.add(name)
            case ast.Attribute(value=ast.Name(id=name), attr=method) if method in _MUTATORS:
                names.add(name)
    return names


@functools.cache
def _functions() -> dict[str, Function]:
    statements = _all_statements(_place.tree(), into_functions=True)
    return {s.name: s for s in statements if isinstance(s, ast.FunctionDef | ast.AsyncFunctionDef)}


def _follow(
    statements: list[ast.stmt], names: set[str], first: ast.stmt | None, depth: int
) -> set[ast.stmt]:
    """The statements that a value reaches, from `first` or from the variables in `names`.

    It updates `names` as statements assign to them, and follows calls of the script's functions.
    """
    reached = set()
    for statement in statements:
        nodes = _place.header(statement)
        loaded = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        uses_value = bool(loaded & names)
        if statement is not first and not uses_value:
            if isinstance(statement, ast.Assign | ast.For):  # it overwrites some variables
                names -= {n.id for n in nodes if isinstance(n, ast.Name)} - loaded
            continue
        reached.add(statement)
        if uses_value and depth < _MAX_CALL_DEPTH:
            for name in loaded & _functions().keys():
                function = _functions()[name]
                body = _all_statements(function, into_functions=False)
                reached |= _follow(body, {arg.arg for arg in function.args.args}, None, depth + 1)
        names |= _stored_names(nodes)
    return reached


@functools.cache
def downstream(span: Span) -> set[ast.stmt]:
    """The statements that a value made at a span can flow into, going forward only.

    It does not go round a loop, so a check for repeats before a write is not downstream of it.
    """
    around = _place.enclosing(span)
    if not around:
        return set()
    scopes = [node for node in around if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    statements = _all_statements(scopes[0] if scopes else _place.tree(), into_functions=False)
    later = [statement for statement in statements if statement.lineno >= around[0].lineno]
    return _follow(later, set(), around[0], 0)
