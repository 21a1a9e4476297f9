"""Errors that say what to do in place of what the sandbox lacks."""

import builtins
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

ISOLATED = "The sandbox has no network and no processes: reach the outside with call_tool."
STALE = (
    "If an earlier script opened this file, it is gone: it was a folder or under /tmp, or has "
    "been replaced or deleted. Open it again."
)
NO_THREAD = "/thread is there only for a script that is sent with a `thread`."

_packages: list[str] = []

# For modules that are often missed: what a script can use now.
_INSTEAD = {
    "requests httpx aiohttp urllib3 ssl": "there is no network, so use call_tool",
    "pandas polars duckdb pyarrow": "use csv, json, sqlite3, statistics or collections",
    "numpy scipy sklearn statsmodels": "use math, statistics or array",
    "matplotlib seaborn plotly": "print a table, or write SVG as text",
    "openpyxl xlsxwriter xlrd": "use csv, or zipfile and xml.etree.ElementTree",
    "dateutil pytz arrow pendulum": "use datetime and zoneinfo",
    "bs4 lxml": "use html.parser or xml.etree.ElementTree",
    "yaml toml": "use json or tomllib",
    "_bz2 _lzma": "use zlib, gzip or zipfile",
    "pydantic attr attrs": "use dataclasses",
}
# The package that takes the place of some others, where it is there.
_BETTER = {
    "polars duckdb pyarrow": "pandas",
    "scipy sklearn statsmodels": "numpy",
    "seaborn plotly": "matplotlib",
    "xlsxwriter xlrd": "openpyxl",
}
_IN_DATA_BUNDLE = "numpy pandas matplotlib".split()
# These are compiled, or need a network.
_NEVER_ADDED = (
    "requests httpx aiohttp urllib3 polars duckdb pyarrow scipy sklearn statsmodels lxml pydantic"
).split()
_DISTRIBUTIONS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "yaml": "pyyaml",
}


def _look_up(table: dict[str, str], name: str) -> str | None:
    return next((value for names, value in table.items() if name in names.split()), None)


def _instead(name: str) -> str:
    better = _look_up(_BETTER, name)
    if better in _packages:
        return f"use {better}"
    return _look_up(_INSTEAD, name) or "use those, and call_tool for anything outside"


def _for_owner(name: str) -> str:
    if name in _IN_DATA_BUNDLE:
        return " The host's owner could select the data bundle, with `drawbridge python use data`."
    if name in _NEVER_ADDED or name in sys.stdlib_module_names:
        return ""
    command = f"drawbridge libraries add {_DISTRIBUTIONS.get(name, name)}"
    return f" If it is a pure-Python package, the host's owner could run `{command}`."


class _LastFinder:
    """Consulted only once every real finder has failed."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        # importlib.util.find_spec and imports of submodules keep their usual answers.
        if path is not None or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return
        added = f", the owner's packages ({', '.join(_packages)})," if _packages else ""
        raise ModuleNotFoundError(
            f"No module named {name!r}. The sandbox has Python's standard library (json, re, csv, "
            f"datetime, sqlite3, asyncio and so on){added} and cannot install packages; "
            f"{_instead(name)}.{_for_owner(name)}",
            name=name,
        )


def _refuse(kind: type[Exception], message: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise kind(message)

    return refuse


def install(packages: list[str]) -> None:
    _packages[:] = packages
    sys.meta_path.append(_LastFinder)
    refusals = {
        (builtins, "input"): _refuse(
            EOFError, "input() has nobody to ask: put the value in the script"
        ),
        (os, "system"): _refuse(OSError, ISOLATED),
        (socket, "getaddrinfo"): _refuse(OSError, ISOLATED),
        (socket, "gethostbyname"): _refuse(OSError, ISOLATED),
        (threading.Thread, "start"): _refuse(
            RuntimeError, "the sandbox has one thread: use call_tools for parallel calls"
        ),
    }
    for (owner, name), refusal in refusals.items():
        setattr(owner, name, refusal)
