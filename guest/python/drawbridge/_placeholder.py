"""Placeholders, which stand for results while the host looks ahead.

A placeholder is a call and the steps that the script has taken from its result. If the host
can take those steps too, it can go into a later write as a reference. Otherwise it is an
*unknown*, which can only be printed, counted and branched on.
"""

import abc
import ast
import dis
import functools
import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import _ending, _evidence, _guess, _hooks, _place, _source, _trace
from ._evidence import NOTHING, Origin, Steps

# Inside a string a placeholder is a token: letters and digits, so that quoting and escaping
# leave it whole. Its use is T (as text), W (the whole value) or X (a form that the host cannot
# fill in, such as a repr).
PREFIX = "zQdbRef"
in_tokens: list["Placeholder"] = []
# How many loops over an unknown number of items are under way.
open_loops = 0

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
_ANCHORS = {"match": r"\A(?:{})", "fullmatch": r"\A(?:{})$"}
_is_number_format = re.compile(r"(0\d\d?)?,?(d|\.\d\d?f)?").fullmatch
# The methods of str that the host can evaluate, with their default arguments.
_TEXT_METHODS: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("lower", "upper", "splitlines")},
    **{name: {"chars": None} for name in ("strip", "lstrip", "rstrip")},
    **{name: {"sep": None, "maxsplit": -1} for name in ("split", "rsplit")},
    **{name: {"text": ""} for name in ("partition", "rpartition", "removeprefix", "removesuffix")},
    "replace": {"old": "", "new": ""},
}


def mentioned_in(text: str) -> bool:
    """Reports whether text holds a token, even one that was cut or changed in case."""
    return bool(_trace.latest_row) and PREFIX[:4].lower() in str.lower(text)


def _is_plain(value: object) -> bool:
    """Reports whether a value can be the argument of a step."""
    return value is None or type(value) is int or (type(value) is str and not mentioned_in(value))


def _asked_by_script() -> bool:
    """The standard library asks questions too, as it prints a value, but nothing hangs on them."""
    return sys._getframe(2).f_code.co_filename.startswith(_source.PREFIX)


@functools.cache
def _may_catch_key_errors() -> bool:
    return "KeyError" in _source.text or "LookupError" in _source.text


@functools.cache
def _may_fall_back() -> bool:
    return bool(re.search(r"\bor\s+[\"'\d]", _source.text))


class Placeholder(_hooks.StandIn):
    __slots__ = ("_default", "_origin", "_steps")

    def __init__(self, origin: Origin, steps: Steps = ()) -> None:
        self._origin = origin
        self._steps = steps
        self._default = NOTHING  # if the last step was .get, what that gives for a missing key

    def _obstacle(self) -> _ending.Obstacle | None:
        """Why this is an unknown, if it is one."""
        match self._steps[-1:]:
            case [("unknown", obstacle)] if self._origin.row:
                found: _ending.Obstacle = obstacle
                return found
        return None if self._origin.row else _ending.USES_A_READ

    def _then(self, *step: Any) -> "Placeholder":
        """Returns the placeholder one step further on. No step leads on from an unknown."""
        if self._steps and self._steps[-1][0] == "unknown":
            return self
        return Placeholder(self._origin, (*self._steps, step))

    def _unknown(self, *_args: object, **_kwargs: object) -> "Placeholder":
        return self._then("unknown", _ending.COMPUTES)

    def _token(self, use: str) -> str:
        in_tokens.append(self)
        return f"{PREFIX}{use}{len(in_tokens) - 1}z"

    # Parts

    def _part(self, key: Any, default: Any) -> Any:
        if type(key) is slice:
            is_simple = key.step is None and _is_plain(key.start) and _is_plain(key.stop)
            return self._then("slice", key.start, key.stop) if is_simple else self._unknown()
        if key is None or not _is_plain(key):
            return self._unknown()
        origin = self._origin
        steps = (*self._steps, ("item", key))
        if steps in origin.known:
            return origin.known[steps]
        if type(key) is str:
            value = _guess.field(origin, self._steps, key, has_default=default is not NOTHING)
            if value is KeyError and default is NOTHING:
                raise KeyError(key)
            if value is not NOTHING:
                return default if value is KeyError else value
            if _may_catch_key_errors() and _place.catches_missing_keys(_place.here()):
                _guess.has_field(origin, self._steps, key)
        part = self._then("item", key)
        if part is not self:
            part._default = default
        return part

    def __getitem__(self, key: object) -> Any:
        return self._part(key, NOTHING)

    def get(self, key: object, default: object = None) -> Any:
        return self._part(key, default)

    pop = setdefault = get

    def __setitem__(self, key: object, value: object) -> None:
        self._origin.known[*self._steps, ("item", key)] = value

    def __delitem__(self, _key: object) -> None:
        """If the script passes the rest on, its real call differs and is reviewed again."""

    def copy(self, *_memo: object) -> "Placeholder":
        return self

    __copy__ = __deepcopy__ = copy

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in ("startswith", "endswith"):
            return lambda text, *_: _guess.contains(self._origin, self._steps, text, name)
        if name in _TEXT_METHODS:
            return lambda *args, **kwargs: self._call(name, args, kwargs)
        if not name.startswith("_") and any(hasattr(kind, name) for kind in (str, dict, list)):
            return self._unknown
        raise AttributeError(f"a tool's result has no attribute {name!r}")

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Placeholder":
        """Makes a step of a text method, with all its arguments in order."""
        defaults = _TEXT_METHODS[name]
        arguments = (defaults | dict(zip(defaults, args, strict=False)) | kwargs).values()
        fits_signature = len(args) <= len(defaults) and len(arguments) == len(defaults)
        is_simple = fits_signature and all(map(_is_plain, arguments))
        return self._then(name, *arguments) if is_simple else self._unknown()

    # Questions

    def __bool__(self) -> bool:
        if sys._getframe(1).f_globals.get("__name__") == "logging":
            return True
        fallback = _place.fallback(_place.here()) if _may_fall_back() else None
        if fallback is None or _guess.is_about_trouble(self._steps):
            return _guess.truth(self._origin, self._steps)
        # There is no need to guess: `or` gives this very object, and the host can make the choice.
        self._steps = self._then("or", fallback)._steps
        return True

    def __eq__(self, other: object) -> bool:
        other = other._value if type(other) is Text else other
        if issubclass(type(other), Placeholder):
            twin: Any = other
            if twin._origin.tool == self._origin.tool:  # the ids of two records differ
                return twin._origin is self._origin and twin._steps == self._steps
        return _guess.equals(self._origin, self._steps, other)

    def __hash__(self) -> int:
        # It has the hash of what it is likely to equal, so that a lookup comes to ask.
        sent = _evidence.echo(self._origin, self._steps)
        if type(sent) in (str, int):
            return hash(sent)
        match _place.comparands(_place.here()):
            case [_, ast.Set(elts=options)]:
                for option in options:
                    if isinstance(option, ast.Constant) and self == option.value:
                        return hash(option.value)
        return hash((self._origin.row, self._steps))

    def __contains__(self, item: object) -> bool:
        return _guess.contains(self._origin, self._steps, item)

    def _type(self, asked: list[type]) -> type:
        return _guess.type_of(self._origin, self._steps, asked)

    def _class(self) -> type:
        """This is how `match` asks for the type."""
        return self._type([dict, str]) if _asked_by_script() else Placeholder

    # Items

    def _length(self) -> "int | Placeholder":
        count = _guess.count(self._origin, self._steps, to_loop=False)
        return self._then("len") if count is None else count

    def __len__(self) -> int:
        """Only C code asks, to size a list or to match a mapping. The script's len is _length."""
        return 16

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
        if dis.opname[operation] == "UNPACK_SEQUENCE":
            return iter([self[i] for i in range(count)])
        items = _guess.count(self._origin, self._steps, to_loop=True)
        return self._one_unknown() if items is None else iter([self[i] for i in range(items)])

    def __reversed__(self) -> Iterator[Any]:
        return reversed(list(self))

    def _one_unknown(self) -> Iterator[Any]:
        """Takes a loop once round, with an unknown that stands for all the items."""
        global open_loops
        open_loops += 1
        try:
            yield self._then("unknown", _ending.LOOPS)
        finally:
            open_loops -= 1

    # Text

    def __str__(self) -> str:
        return Text(self)

    def __repr__(self) -> str:
        return self._token("X")

    def __format__(self, spec: str) -> str:
        if spec in ("", "s", "d"):
            return str(self)
        return str(self._then("format", spec)) if _is_number_format(spec) else repr(self)

    def __fspath__(self) -> str:
        return self._token("T")

    def __add__(self, other: Any) -> Any:
        if type(other) is Placeholder and _evidence.type_at(self._origin.tool, self._steps) is str:
            other = str(other)
        is_text = issubclass(type(other), str)
        return "".join((self._token("T"), other)) if is_text else self._unknown()

    def __radd__(self, other: Any) -> Any:
        if issubclass(type(other), str):
            return "".join((other, self._token("T")))
        if type(other) is int and _guess.is_countable(self._steps):
            return other + _guess.truth(self._origin, self._steps)
        return self if type(other) is int and other == 0 else self._unknown()

    def __truediv__(self, other: object) -> "Placeholder":
        return self._then("divide", other) if type(other) in (int, float) else self._unknown()

    def _as_number(self) -> int:
        """C code needs a real number here, as for "%d"."""
        if not _place.only_prints(_place.here()):
            _ending.halt(_ending.NEEDS_VALUE)
        return 0

    __int__ = __index__ = _as_number

    def __float__(self) -> float:
        return float(self._as_number())

    def _as_subject(self, pattern: re.Pattern[str], method: str) -> Any:
        letters = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        text = re.sub(r"\A\(\?[ims]+\)", "", pattern.pattern)
        text = (f"(?{letters})" if letters else "") + _ANCHORS.get(method, "{}").format(text)
        is_simple = _is_plain(text) and not pattern.flags & re.VERBOSE
        if method == "findall" and is_simple:
            return self._then("findall", text)
        if method not in ("search", "match", "fullmatch"):
            return self._unknown()
        if not _guess.matches(self._origin, self._steps, text):
            return None
        return Match(pattern, self._then("search", text) if is_simple else self._unknown())

    def _as_json(self) -> Any:
        whole = self._steps in ((), (("text",),), (("dumps",),))
        if not _guess.is_json(self._origin, () if whole else self._steps):
            raise json.JSONDecodeError("Expecting value", "", 0)
        return Placeholder(self._origin) if whole else self._then("json")


class Match:
    """What a search of a placeholder finds."""

    def __init__(self, pattern: re.Pattern[str], groups: Placeholder) -> None:
        self.re = pattern
        self._groups = groups

    def __getitem__(self, group: int | str) -> Placeholder:
        return self._groups._then("item", self.re.groupindex.get(str(group), group))

    def group(self, *groups: int | str) -> Any:
        found = tuple(self[group] for group in groups or (0,))
        return found[0] if len(found) == 1 else found

    def groups(self, _default: object = None) -> tuple[Placeholder, ...]:
        return tuple(self[group + 1] for group in range(self.re.groups))

    def groupdict(self, _default: object = None) -> dict[str, Placeholder]:
        return {name: self[name] for name in self.re.groupindex}

    def start(self, _group: object = 0) -> Placeholder:
        return self._groups._unknown()

    end = span = start


class Text(str, _hooks.StandIn):
    """str(placeholder). Joined or printed, it is a token. Examined, it is the placeholder."""

    __slots__ = ("_value",)
    _value: Placeholder

    def __new__(cls, value: Placeholder) -> "Text":
        text = super().__new__(cls, value._token("T"))
        text._value = value
        return text

    def __str__(self) -> str:
        return self

    def __deepcopy__(self, _memo: object) -> "Text":
        return self

    def _examined(self) -> Placeholder:
        is_text_already = self._value._steps[-1:] in ((("dumps",),), (("text",),))
        return self._value if is_text_already else self._value._then("text")


def _delegated(name: str) -> Callable[..., Any]:
    def method(text: Text, *args: Any, **kwargs: Any) -> Any:
        return getattr(text._examined(), name)(*args, **kwargs)

    return method


def _ordering(sign: str) -> Callable[[Placeholder, object], bool]:
    return lambda value, other: _guess.ordered(value._origin, value._steps, sign, other)


class _MatchesMappingPatterns(abc.ABC):  # noqa: B024 (classes are only registered with it)
    __abc_tpflags__ = 1 << 6  # Py_TPFLAGS_MAPPING


def _complete_classes() -> None:
    """Gives Placeholder and Text the many methods that differ only in name."""
    for name in "sub mul floordiv mod divmod pow and or xor lshift rshift".split():
        setattr(Placeholder, f"__{name}__", Placeholder._unknown)
        setattr(Placeholder, f"__r{name}__", Placeholder._unknown)
    for name in "rtruediv neg pos abs round floor ceil trunc".split():
        setattr(Placeholder, f"__{name}__", Placeholder._unknown)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        setattr(Placeholder, f"__{name}__", _ordering(sign))
    _hooks.attributes_of(Placeholder)["__class__"] = property(Placeholder._class)
    _MatchesMappingPatterns.register(Placeholder)

    examining = [name for name in vars(str) if name[0] != "_" and name not in ("join", "encode")]
    for name in "getitem contains eq ne hash bool lt le gt ge".split():
        examining.append(f"__{name}__")
    for name in (*examining, "_as_subject", "_as_json"):
        setattr(Text, name, _delegated(name))


_complete_classes()
