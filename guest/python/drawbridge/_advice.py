"""Errors that say what to do in place of what the sandbox lacks."""

import builtins
import os
import socket
import sys
import threading
import zoneinfo
from collections.abc import Callable
from typing import NoReturn

ISOLATED = "The sandbox has no network and no processes: reach the outside with call_tool."
STALE = (
    "If an earlier script opened this file, it is gone: it was a folder or under /tmp, or has "
    "been replaced or deleted. Open it again."
)
NO_THREAD = "/thread is there only for a script that is sent with a `thread`."

_packages: list[str] = []

_INSTEAD = {
    "requests httpx aiohttp urllib3 ssl": "there is no network, so use call_tool",
    "pandas polars duckdb": "use csv, json, sqlite3, statistics or collections",
    "numpy scipy": "use math, statistics or array",
    "dateutil pytz arrow pendulum": "use datetime and zoneinfo",
    "bs4 lxml": "use html.parser or xml.etree.ElementTree",
    "yaml toml": "use json or tomllib",
    "_bz2 _lzma": "use zlib, gzip or zipfile",
    "pydantic attr attrs": "use dataclasses",
}


class _LastFinder:
    """Consulted only once every real finder has failed."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        # importlib.util.find_spec and imports of submodules keep their usual answers.
        if path is not None or sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return
        matches = (advice for names, advice in _INSTEAD.items() if name in names.split())
        instead = next(matches, "use those, and call_tool for anything outside")
        added = f", the owner's packages ({', '.join(_packages)})," if _packages else ""
        raise ModuleNotFoundError(
            f"No module named {name!r}. The sandbox has Python's standard library (json, re, csv, "
            f"datetime, sqlite3, asyncio and so on){added} and cannot install packages; "
            f"{instead}.",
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
        (zoneinfo, "available_timezones"): _refuse(
            NotImplementedError, "zones cannot be listed here, but ZoneInfo(name) finds any"
        ),
    }
    for (owner, name), refusal in refusals.items():
        setattr(owner, name, refusal)
