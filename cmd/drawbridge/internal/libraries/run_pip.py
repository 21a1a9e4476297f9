"""Runs pip without letting it start any program except the owner's keyring.

Despite --only-binary, pip builds a dependency that a wheel names by its URL. It does every build
and every checkout in another process, so this stops them all.
"""

from __future__ import annotations

import runpy
import shutil
import subprocess
import sys
from typing import Any

KEYRING = shutil.which("keyring")


def is_keyring(command: str | list[str]) -> bool:
    if KEYRING is None:
        return False
    if isinstance(command, str):  # as it is on Windows
        return command.startswith(subprocess.list2cmdline([KEYRING]) + " ")
    return command[0] == KEYRING


def refuse_programs(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" and not is_keyring(arguments[1]):
        raise PermissionError("Drawbridge does not let pip build a package or start a program")


sys.addaudithook(refuse_programs)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
