"""Makes an object file's definitions its own, as a shared library's would be.

Packages compile the same files into several modules, and all of those go into one program. Only the
module's entry point stays global, with the weak symbols that C++ shares between files anyway.
"""

import sys
from pathlib import Path

import wasm

_SYMBOL_TABLE = 8
_DATA, _SECTION = 1, 3
_WEAK, _LOCAL, _UNDEFINED, _EXPLICIT_NAME = 0x1, 0x2, 0x10, 0x40


def _localised(table: wasm.Reader) -> bytes:
    out = bytearray(table.data)
    for _ in table.items():
        kind = table.byte()
        flags_at = table.at
        flags = table.number()
        is_defined = not flags & _UNDEFINED
        name = b""
        if kind == _DATA:
            name = table.sized()
            for _ in range(3 if is_defined else 0):  # its segment, offset and size
                table.number()
        else:
            table.number()  # its index
            if kind != _SECTION and (is_defined or flags & _EXPLICIT_NAME):
                name = table.sized()
        if is_defined and not flags & _WEAK and not name.startswith(b"PyInit_"):
            out[flags_at] |= _LOCAL
    return bytes(out)


def isolate(path: Path) -> None:
    out = [wasm.HEADER]
    for kind, body in wasm.sections(path.read_bytes()):
        content = body.data
        if kind == wasm.CUSTOM and body.sized() == b"linking":
            body.number()  # the version
            content = body.data[: body.at]
            for part, table in body.parts():
                content += wasm.section(
                    part, _localised(table) if part == _SYMBOL_TABLE else table.data
                )
        out.append(wasm.section(kind, content))
    path.write_bytes(b"".join(out))


if __name__ == "__main__":
    isolate(Path(sys.argv[1]))
