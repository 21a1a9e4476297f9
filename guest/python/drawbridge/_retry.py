"""Amendments, with which the host can look ahead again after a guess has led the script astray.

An amendment takes a check to pass, or the answer of a read to be unknown. The host starts a new
interpreter with them, and replays the real run in it as far as the pause.
"""

import ast
import json
from types import TracebackType
from typing import Any

from . import _assumptions, _checks, _errors, _place, _source, _trace
from ._place import Span
from ._trace import Doubt

CHECK = "__check__"

# What a script raises when data is not as it expects.
_DATA_ERRORS = (
    _errors.ToolError,
    ArithmeticError,
    AttributeError,
    LookupError,
    StopIteration,
    TypeError,
    ValueError,
)

# For each check by name, the least doubt at which it is overruled.
_amended_checks: dict[str, int] = {}
unknown_reads: list[str] = []  # the names of places
_checks_by_name: dict[str, _checks.Check] = {}
# For each check, how much more often its test was true than false after a real write.
_real_balance: dict[str, int] = {}
has_real_writes = False


def load(amendments: str) -> None:
    checks, reads = json.loads(amendments)
    _amended_checks.update(checks)
    unknown_reads.extend(reads)


def amends_checks() -> bool:
    return bool(_amended_checks)


def rewrite(tree: ast.Module) -> None:
    """Passes the test of each amended check through `check`."""
    for found in _checks.checks_in(_place.tree()):
        if found.name in _amended_checks:
            _checks_by_name[found.name] = found
            _assumptions.unlisted.append(found.test)
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.Assert) and _checks.name_of(node) in _amended_checks:
            name = ast.Constant(_checks.name_of(node))
            call = ast.Call(ast.Name(CHECK, ast.Load()), [name, node.test], [])
            node.test = ast.fix_missing_locations(ast.copy_location(call, node.test))


def _doubt_about(statement: ast.stmt, doubted: dict[Span, Doubt]) -> int:
    doubts = [doubt for span, doubt in doubted.items() if statement in _checks.downstream(span)]
    return max(doubts, default=0)


def check(name: str, value: object) -> object:
    """Gives an amended check the outcome that it really had before, or else lets it pass."""
    found = _checks_by_name[name]
    is_looking_ahead = _trace.latest_row > 0
    if not is_looking_ahead:
        truth = bool(value)
        if has_real_writes:
            _real_balance[name] = _real_balance.get(name, 0) + (1 if truth else -1)
        return truth

    balance = _real_balance.get(name, 0)
    has_an_answer = balance != 0 or found.fails_if is not None
    is_doubted = _doubt_about(found.statement, _trace.doubted_lately) >= _amended_checks[name]
    if not (has_an_answer and is_doubted):
        return value

    truth = balance > 0 if balance else not found.fails_if
    claim = f"this condition is {'true' if truth else 'false'} once the writes before it have run"
    assumption = _assumptions.declare(_place.here(), claim, holds_if_skipped=False)
    _assumptions.use(assumption, _trace.latest_row)
    _assumptions.has_overruled = True
    return truth


def _suspect_checks() -> list[_checks.Check]:
    """The checks that may have gone the wrong way, though the script went on."""
    if Doubt.MUCH not in _trace.doubted.values():
        return []
    executed = _trace.executed()

    def ran(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assert):
            return any(map(_place.span_of(statement).covers, _trace.failed_asserts))
        return any(map(_place.span_of(statement).covers, executed))

    suspects = []
    for found in _checks.checks_in(_place.tree()):
        if found.failure_arm:
            went_wrong = ran(found.failure_arm[0])
        else:  # only what really happened before can tell
            assert isinstance(found.statement, ast.If)
            went_wrong = has_real_writes and not ran(found.statement.body[0])
        if went_wrong and _doubt_about(found.statement, _trace.doubted) == Doubt.MUCH:
            suspects.append(found)
    return suspects


def _raised_at(traceback: TracebackType | None) -> list[Span]:
    """The script's own spans in a traceback, innermost first."""
    spans = []
    while traceback:
        code = traceback.tb_frame.f_code
        if code.co_filename == _source.filename:
            spans.append(_place.spans_in(code)[traceback.tb_lasti // 2])
        traceback = traceback.tb_next
    return spans[::-1]


def _failed_check(error: BaseException) -> _checks.Check | None:
    """The check that raised an error, if a doubtful value flows into it."""
    for span in _raised_at(error.__traceback__):
        for found in _checks.checks_around(span):
            is_asserted = isinstance(found.statement, ast.Assert) and type(error) is AssertionError
            in_arm = any(_place.span_of(each).covers(span) for each in found.failure_arm)
            is_its_verdict = is_asserted or (in_arm and not found.test.covers(span))
            if is_its_verdict and _doubt_about(found.statement, _trace.doubted_lately):
                return found
    return None


def _doubt_behind(error: BaseException) -> int:
    """How doubtful the values were that a script failed to use."""
    if not isinstance(error, _DATA_ERRORS):
        return 0
    spans = _raised_at(error.__traceback__)
    statements = [statement for span in spans for statement in _place.enclosing(span)[:1]]
    return max((_doubt_about(each, _trace.doubted_lately) for each in statements), default=0)


def is_in_doubt(error: BaseException) -> bool:
    """Reports whether the real run may well not raise an error that the look-ahead did."""
    return _failed_check(error) is not None or _doubt_behind(error) == Doubt.MUCH


def proposals(error: BaseException | None) -> list[Any]:
    """Returns the amendments that are worth another trial, best first."""
    checks: dict[str, int] = {found.name: Doubt.MUCH for found in _suspect_checks()}
    checks |= _amended_checks
    candidates = []
    if error and (failed := _failed_check(error)):
        candidates.append([checks | {failed.name: Doubt.SOME}, unknown_reads])
    elif error and _trace.latest_read and _doubt_behind(error):
        candidates.append([checks, sorted({*unknown_reads, _trace.latest_read.name})])
    candidates.append([checks, unknown_reads])
    return [json.dumps(each) for each in candidates if each != [_amended_checks, unknown_reads]]
