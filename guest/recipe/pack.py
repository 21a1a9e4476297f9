"""Packs what build.sh has made as a bundle. It must run on the same minor version of Python."""

import json
import py_compile
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

# These need a screen, processes or an installer.
_LEFT_OUT = {"test", "idlelib", "tkinter", "turtledemo", "turtle.py", "ensurepip", "venv", "curses"}


def _modules(source: Path) -> Iterator[tuple[Path, Path]]:
    library = source / "Lib"
    for path in sorted(library.rglob("*.py")):
        if not _LEFT_OUT & set(path.relative_to(library).parts):
            yield path, path.relative_to(library)
    for path in source.glob("build/*/_sysconfigdata*.py"):
        yield path, Path(path.name)


def _compiled(path: Path, name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "module.pyc")
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(path), str(out), name, doraise=True, invalidation_mode=mode)
        return out.read_bytes()


def _notices(work: Path) -> str:
    sources = {
        "CPython": work / "python/LICENSE",
        "Software that CPython includes": work / "python/Doc/license.rst",
        "HACL*": work / "python/Modules/_hacl/Hacl_Hash_SHA2.c",
        "zlib": work / "zlib/LICENSE",
        "SQLite": work / "sqlite/LICENSE.md",
        "wasi-libc": work / "libc/usr/share/doc/wasi-libc/copyright",
        "LLVM's compiler-rt": Path("/usr/share/doc/libclang-rt-19-dev-wasm32/copyright"),
    }
    texts = {name: path.read_text() for name, path in sources.items()}
    texts["HACL*"] = texts["HACL*"].partition("*/")[0]
    return "\n\n".join(f"===== {name} =====\n\n{text}" for name, text in texts.items())


def pack(work: Path, flags: str, target: Path) -> None:
    header = (work / "python/Include/patchlevel.h").read_text()
    version = re.findall(r'PY_VERSION\s+"(.*)"', header)[0]
    library = "lib/python" + ".".join(version.split(".")[:2])
    manifest = {"format": 1, "version": version, "flags": flags, "modules": ["zlib", "sqlite3"]}
    draft = target.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as bundle:

        def add(name: str, data: bytes | str) -> None:
            bundle.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)

        add("bundle.json", json.dumps(manifest))
        add("NOTICES", _notices(work))
        add("python.wasm", (work / "python/python.wasm").read_bytes())
        for path, name in _modules(work / "python"):
            add(f"{library}/{name}c", _compiled(path, f"/python/{library}/{name}"))
    draft.replace(target)


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
