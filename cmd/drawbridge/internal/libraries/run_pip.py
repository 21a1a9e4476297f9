"""Runs pip without letting it start other programs, but for the owner's keyring.

Despite --only-binary, pip builds a dependency that a wheel names by its URL. It does every build
and every checkout in another process, so this stops them all.
"""

import re
import runpy
import sys

# The command is a list, except on Windows, where it is one string.
KEYRING = re.compile(r'(?i)("[^"]*[/\\]|\S*[/\\])?keyring(\.exe)?"? (--mode=\w+ )?get ')


def refuse_programs(event, arguments):
    if event != "subprocess.Popen":
        return
    command = arguments[1]
    if not isinstance(command, str):
        command = '"{}" {}'.format(command[0], " ".join(map(str, command[1:])))
    if not KEYRING.match(command):
        raise PermissionError("Drawbridge does not let pip build a package or start a program")


sys.addaudithook(refuse_programs)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
