"""Usage: parameters.py MODULE

Writes into a linked module how many parameters each function in its table takes, for trampoline.h.
"""

import sys
from pathlib import Path

import wasm

# main.c's array starts as this, and has this size.
_MARK = b"<parameter counts>"
_SIZE = 1 << 15


def _counts(module: bytes) -> bytes:
    sections = dict(wasm.sections(module))
    types = sections[wasm.TYPE]
    of_type = [len(wasm.read_signature(types).parameters) for _ in types.items()]

    imports, declared = sections[wasm.IMPORT], sections[wasm.FUNCTION]
    of_function = []
    for _ in imports.items():
        imports.sized()  # the module that it comes from
        imports.sized()  # its name
        imports.byte()  # says that it is a function
        of_function.append(of_type[imports.number()])
    of_function += [of_type[declared.number()] for _ in declared.items()]

    table = sections[wasm.ELEMENT]
    if table.take(5) != b"\1\0\x42\1\x0b":
        raise ValueError("the table is not one run of functions that starts at slot 1")
    return bytes([0, *(of_function[table.number()] for _ in table.items())])


def fill_in(module: bytes) -> bytes:
    counts = _counts(module)
    blank = _MARK.ljust(_SIZE, b"\0")
    if len(counts) > _SIZE or module.count(blank) != 1:
        raise ValueError(f"main.c has no room for {len(counts)} counts")
    return module.replace(blank, counts.ljust(_SIZE, b"\0"))


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(fill_in(path.read_bytes()))
