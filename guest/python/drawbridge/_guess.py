"""Answers the questions that a script asks of a write's result, as if the write had succeeded.

One place in the script gets one answer to one question, and each answer is an assumption.
"""

import ast
import functools
import operator
import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from . import _assumptions, _evidence, _place, _source, _words
from ._evidence import NOTHING, Origin, Steps

_MAX_GUESSED_ITEMS = 100
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "text", bool: "a boolean"}


class Verdict(NamedTuple):
    answer: Any
    # It follows the name of the value. An empty one means that nothing is assumed.
    claim: str
    holds_if_skipped: bool = True


_answers: dict[Hashable, tuple[Any, _assumptions.Assumption | None]] = {}
_assumed_types: dict[tuple[str, Steps], type] = {}


def _describe(origin: Origin, steps: Steps) -> str:
    """Reads like "`items[0].id` in the result of create"."""
    path, derived = "", ""
    for name, *arguments in steps:
        if name == "item" and not derived:
            path += f".{arguments[0]}" if type(arguments[0]) is str else "[…]"
        elif name == "len":
            derived = "the length of "
        elif name not in ("text", "dumps", "json", "lower", "upper", "strip"):
            derived = "a value taken from "
    whole = f"the result of {origin.tool.rpartition(':')[2]}"
    return derived + (f"`{path.removeprefix('.')}` in {whole}" if path else whole)


def _decide(origin: Origin, steps: Steps, question: Hashable, work: Callable[[], Verdict]) -> Any:
    """Answers a question, and records what that assumes. `work` runs once for each place."""
    place = _place.here()
    key = place, origin.tool, steps, question
    if key not in _answers:
        answer, claim, holds_if_skipped = work()
        assumption = None
        if claim:
            claim = f"{_describe(origin, steps)} {claim}"
            assumption = _assumptions.declare(place, claim, holds_if_skipped=holds_if_skipped)
        _answers[key] = answer, assumption
    answer, assumption = _answers[key]
    if assumption:
        _assumptions.use(assumption, origin.row)
    return answer


def _yes_or_no(answer: bool, yes: str, no: str) -> Verdict:
    """A skipped row's result answers no to everything."""
    return Verdict(answer, yes if answer else no, holds_if_skipped=not answer)


def _sampled(origin: Origin, steps: Steps, question: Callable[[Any], Any], otherwise: Any) -> Any:
    """Returns the answer that the tool's real results give, or `otherwise` if they give none."""
    answer = _evidence.from_samples(origin.tool, steps, question)
    return otherwise if answer is NOTHING else answer


def is_about_trouble(steps: Steps) -> bool:
    """Reports whether a value is one that a successful write leaves empty."""
    return any(
        name in ("item", "search", "findall")
        and type(arguments[0]) is str
        and _words.absent_from_success(arguments[0])
        for name, *arguments in steps
    )


def _last_key(steps: Steps) -> str:
    match steps[-1:]:
        case [("item", str(key))]:
            return key
    return ""


@functools.cache
def _literals() -> set[Any]:
    return {node.value for node in ast.walk(_place.tree()) if isinstance(node, ast.Constant)}


def _is_constant(node: ast.expr) -> bool:
    names = [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]
    return all(name.isupper() for name in names)


@functools.cache
def _compares_with_constant(place: _place.Place) -> bool:
    return any(map(_is_constant, _place.comparands(place)))


def _fixed(operand: object) -> str:
    """Returns an operand as text if it is the same each time that the script gets here, or ""."""
    is_scalar = operand is None or type(operand) in (str, int, float, bool)
    is_empty = type(operand) in (list, dict) and not operand
    if (is_scalar or is_empty) and _compares_with_constant(_place.here()):
        return repr(operand)[:80]
    return ""


@functools.cache
def _tests_identity() -> bool:
    """Reports whether the script may use `is`, which no placeholder can answer."""
    return bool(re.search(r"\bis\s+(not\s+)?(True|False)\b|\bcase\b", _source.text))


def truth(origin: Origin, steps: Steps) -> bool:
    def work() -> Verdict:
        answer = _sampled(origin, steps, bool, not is_about_trouble(steps))
        return _yes_or_no(answer, "is true, or not empty", "is false, or empty")

    return bool(_decide(origin, steps, "truth", work))


def _equals_by_words(steps: Steps, operand: Any) -> bool:
    if is_about_trouble(steps):
        return not operand
    if type(operand) is str and _words.absent_from_success(operand):
        return False
    if type(operand) is int and _words.is_status(_last_key(steps)):
        return operand in (0, 200, 201, 202, 204)
    return bool(operand)


def equals(origin: Origin, steps: Steps, operand: Any) -> bool:
    fixed = _fixed(operand)
    # An item of a list is told from the others by what was sent for it.
    in_list = any(name == "item" and type(rest[0]) is int for name, *rest in steps)
    sent = _evidence.echo(origin, steps) if in_list else NOTHING
    echoed = None if sent is NOTHING else sent == operand

    def work() -> Verdict:
        if echoed is not None:
            return Verdict(echoed, "is what was sent", holds_if_skipped=not echoed)
        if not fixed:
            return _yes_or_no(True, "equals what the script expects", "")
        by_words = _equals_by_words(steps, operand)
        answer = _sampled(origin, steps, lambda value: value == operand, by_words)
        return _yes_or_no(answer, f"is {fixed}", f"is not {fixed}")

    return bool(_decide(origin, steps, ("equals", fixed, echoed), work))


def ordered(origin: Origin, steps: Steps, sign: str, operand: Any) -> bool:
    fixed = _fixed(operand)
    compare = _ORDERINGS[sign]

    def work() -> Verdict:
        answer = compare(0, 0)  # it equals what the script expects
        if not fixed:
            claim = "is no more and no less than what it is compared with"
            return Verdict(answer, claim, holds_if_skipped=not answer)
        if type(operand) in (int, float):
            likely = 200 if _words.is_status(_last_key(steps)) else max(operand, 1)
            by_words = compare(0 if is_about_trouble(steps) else likely, operand)
            answer = _sampled(origin, steps, lambda value: compare(value, operand), by_words)
        return _yes_or_no(answer, f"is {sign} {fixed}", f"is not {sign} {fixed}")

    return bool(_decide(origin, steps, (sign, fixed), work))


def contains(origin: Origin, steps: Steps, operand: Any, how: str = "__contains__") -> bool:
    """`how` is the method that was called, which may also be startswith or endswith."""
    options = operand if type(operand) is tuple else (operand,)
    is_literal = all(type(each) is str and each in _literals() for each in options)
    fixed = repr(operand)[:80] if is_literal else ""
    verb = {"startswith": "start with", "endswith": "end with"}.get(how, "contain")

    def work() -> Verdict:
        answer = not is_about_trouble(steps)
        if fixed:
            answer = answer and not all(map(_words.absent_from_success, options))
            by_shape = _evidence.has_key(origin.tool, steps, options[0]) if options else None
            answer = answer if by_shape is None else by_shape
            answer = _sampled(origin, steps, operator.methodcaller(how, operand), answer)
        what = fixed or "what the script looks for"
        return _yes_or_no(answer, f"will {verb} {what}", f"will not {verb} {what}")

    return bool(_decide(origin, steps, (how, fixed), work))


def type_of(origin: Origin, steps: Steps, asked: list[type]) -> type:
    """With no evidence, a value is of the first likely type that the script asks about."""
    likely = (dict, list, str, int, float, bool) if steps else (dict, str)

    def work() -> Verdict:
        kind = _evidence.type_at(origin.tool, steps) or _assumed_types.get((origin.tool, steps))
        kind = kind or next((each for each in asked if each in likely), None)
        if kind is None:
            return Verdict(object, "is of none of these types")
        _assumed_types[origin.tool, steps] = kind
        name = "None" if kind is type(None) else _TYPE_NAMES.get(kind, "a number")
        # A skipped row's result is a str, so the script must get the answer that a str would give.
        return Verdict(kind, f"is {name}", holds_if_skipped=(kind in asked) == (str in asked))

    kind: type = _decide(origin, steps, ("type", *asked), work)
    return kind


def field(origin: Origin, steps: Steps, key: str, *, has_default: bool) -> Any:
    """Returns a field's real value where `is` may be asked of it, and otherwise NOTHING.

    It returns KeyError if the field is taken to be absent.
    """
    inner = (*steps, ("item", key))

    def work() -> Verdict:
        present = _evidence.has_key(origin.tool, steps, key)
        is_trouble = _words.absent_from_success(key)
        lacked_it = not _sampled(origin, steps, lambda value: key in value.keys(), True)
        is_absent = present is False or (present is None and is_trouble)
        if lacked_it or (is_absent and has_default):
            return Verdict(KeyError, f"has no `{key}`")
        if _sampled(origin, inner, lambda value: value is None, False):
            return Verdict(None, f"has null as `{key}`")
        kind = _evidence.type_at(origin.tool, inner)
        is_boolean = kind is bool or (kind is None and _words.is_verdict(key))
        if is_boolean and _tests_identity():
            answer = _sampled(origin, inner, bool, not is_trouble)
            return _yes_or_no(answer, f"has true as `{key}`", f"has false as `{key}`")
        return Verdict(NOTHING, "")

    if not _may_be_known(origin.tool, steps, key):
        return NOTHING
    return _decide(origin, steps, ("field", key, has_default), work)


@functools.cache
def _may_be_known(tool: str, steps: Steps, key: str) -> bool:
    """Spares an ordinary field the cost of finding its place in the script."""
    return (
        _tests_identity()
        or _words.absent_from_success(key)
        or _evidence.has_key(tool, steps, key) is False
        or _evidence.type_at(tool, (*steps, ("item", key))) is type(None)
    )


def has_field(origin: Origin, steps: Steps, key: str) -> None:
    """Assumes a field whose absence would not end the script, but lead it to other writes."""
    if _evidence.has_key(origin.tool, steps, key) is None:
        _decide(origin, steps, ("has", key), lambda: Verdict(True, f"has `{key}`"))


def is_text(origin: Origin) -> None:
    """Assumes that a whole result can stand inside a string, as only text and numbers can."""
    if _evidence.type_at(origin.tool, ()) is None:
        _decide(origin, (), "text", lambda: Verdict(True, "is text"))


def is_countable(steps: Steps) -> bool:
    """Reports whether a value is likely to be a boolean, which a script may add up."""
    return _words.is_verdict(_last_key(steps))


def matches(origin: Origin, steps: Steps, pattern: str) -> bool:
    searched = (*steps, ("search", pattern))

    def work() -> Verdict:
        answer = _sampled(origin, searched, bool, not is_about_trouble(searched))
        return _yes_or_no(answer, f"matches {pattern[:80]}", f"does not match {pattern[:80]}")

    return bool(_decide(origin, steps, ("matches", pattern), work))


def is_json(origin: Origin, steps: Steps) -> bool:
    def parses(text: str) -> bool:
        try:
            _evidence.apply(text, (("json",),))
        except ValueError:
            return False
        return True

    def work() -> Verdict:
        # A whole result that is JSON has been parsed already, so one that is text is not JSON.
        is_prose = not steps and _evidence.type_at(origin.tool, ()) is str
        answer = _sampled(origin, steps, parses, not is_prose)
        return Verdict(answer, "" if answer else "is not JSON")

    return bool(_decide(origin, steps, "json", work))


def count(origin: Origin, steps: Steps, *, to_loop: bool) -> int | None:
    """Returns how many items a value has, or None if there is no telling."""
    sent = _evidence.echo(origin, steps)
    sent_count = len(sent) if type(sent) is list else None

    def work() -> Verdict:
        is_empty = not _sampled(origin, steps, bool, not is_about_trouble(steps))
        if is_empty:
            return Verdict(0, "is empty")
        if sent_count is not None:
            return Verdict(sent_count, "has an item for each one sent", holds_if_skipped=False)
        before = _sampled(origin, steps, lambda value: type(value) is list and len(value), 0)
        if to_loop and 0 < before <= _MAX_GUESSED_ITEMS:
            return Verdict(before, f"has as many items as before ({before})")
        return Verdict(None, "has items that make no difference to the writes" if to_loop else "")

    items: int | None = _decide(origin, steps, ("count", sent_count, to_loop), work)
    return items
