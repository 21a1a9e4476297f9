"""Usage: pack.py plain|data BUNDLE

Packs what build.sh has made in the present folder. It must run on the same minor version of Python.
"""

import email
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
# No script needs these parts of a package. Its extension modules are in the interpreter.
_LEFT_OUT_OF_PACKAGES = {"tests", "sample_data", "web_backend", "include", "f2py", "__pycache__"}
_SUFFIXES_LEFT_OUT = {".so", ".a", ".pyi", ".pyx", ".pxd", ".pxi", ".in", ".c", ".h"}
# The packages that agents are told of: the name to import, and that of the distribution.
_OFFERED = {
    "numpy": "numpy",
    "pandas": "pandas",
    "matplotlib": "matplotlib",
    "openpyxl": "openpyxl",
    "yaml": "pyyaml",
    "dateutil": "python_dateutil",
    "tabulate": "tabulate",
}

type Files = Iterator[tuple[str, Path]]


def _standard_library() -> Files:
    library = Path("python/Lib")
    for path in sorted(library.rglob("*.py")):
        if not _LEFT_OUT & set(path.relative_to(library).parts):
            yield str(path.relative_to(library)), path
    for path in Path("python").glob("build/*/_sysconfigdata*.py"):
        yield path.name, path


def _metadata() -> dict[str, Path]:
    """Returns the file that describes each distribution, by its name and version."""
    described = {}
    for path in [*Path().glob("sources/*/PKG-INFO"), *Path().glob("site/*.dist-info/METADATA")]:
        fields = email.message_from_bytes(path.read_bytes())
        described[f"{fields['Name'].lower().replace('-', '_')}-{fields['Version']}"] = path
    return described


def _packages() -> Files:
    for path in sorted(Path("site").rglob("*")):
        name = path.relative_to("site")
        is_module = not name.parts[0].endswith((".dist-info", ".data"))
        is_wanted = not _LEFT_OUT_OF_PACKAGES & set(name.parts)
        if path.is_file() and is_module and is_wanted and path.suffix not in _SUFFIXES_LEFT_OUT:
            yield f"site-packages/{name}", path
    for distribution, path in sorted(_metadata().items()):
        yield f"site-packages/{distribution}.dist-info/METADATA", path


def _compiled(path: Path, name: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "module.pyc")
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(path), str(out), name, doraise=True, invalidation_mode=mode)
        return out.read_bytes()


def _licences_of_packages() -> Files:
    yield "LLVM's libc++", Path("llvm/libcxx/LICENSE.TXT")
    yield "FreeType", Path("freetype/docs/FTL.TXT")
    yield "Qhull", Path("qhull/COPYING.txt")
    for path in sorted([*Path("sources").rglob("*"), *Path().glob("site/*.dist-info/**/*")]):
        is_licence = re.search(r"LICEN[CS]E|COPYING", "/".join(path.parts[-2:]))
        if is_licence and path.is_file() and "vendored-meson" not in path.parts:
            yield "/".join(path.parts[1:]), path


def _notices(has_packages: bool) -> str:
    sources = {
        "CPython": Path("python/LICENSE"),
        "Software that CPython includes": Path("python/Doc/license.rst"),
        "HACL*": Path("python/Modules/_hacl/Hacl_Hash_SHA2.c"),
        "zlib": Path("zlib/LICENSE"),
        "bzip2": Path("bzip2/LICENSE"),
        "XZ Utils' liblzma": Path("xz/COPYING.0BSD"),
        "SQLite": Path("sqlite/LICENSE.md"),
        "wasi-libc": Path("libc/LICENSE-MIT"),
        "musl, in wasi-libc": Path("libc/libc-top-half/musl/COPYRIGHT"),
        "cloudlibc, in wasi-libc": Path("libc/libc-bottom-half/cloudlibc/LICENSE"),
        "LLVM's compiler-rt": Path("/usr/share/doc/libclang-rt-22-dev-wasm32/copyright"),
    }
    if has_packages:
        sources.update(_licences_of_packages())
    texts = {name: path.read_text(errors="replace") for name, path in sources.items()}
    texts["HACL*"] = texts["HACL*"].partition("*/")[0]
    return "\n\n".join(f"===== {name} =====\n\n{text}" for name, text in texts.items())


def _manifest(version: str, has_packages: bool) -> dict[str, object]:
    flags = re.findall(
        r"^OPT=\s*(?:-DNDEBUG )*(.*)", Path("python/Makefile").read_text(), re.MULTILINE
    )
    manifest = {
        "format": 1,
        "version": version,
        "flags": f"{flags[0]} -fprofile-instr-use --with-pymalloc",
    }
    if not has_packages:
        return manifest
    versions = dict(distribution.split("-") for distribution in _metadata())
    packages = {module: versions[name] for module, name in _OFFERED.items()}
    return manifest | {"format": 2, "packages": packages}


def pack(has_packages: bool, target: Path) -> None:
    header = Path("python/Include/patchlevel.h").read_text()
    version = re.findall(r'PY_VERSION\s+"(.*)"', header)[0]
    library = "lib/python" + ".".join(version.split(".")[:2])
    draft = target.with_suffix(".draft")
    with zipfile.ZipFile(draft, "w") as bundle:

        def add(name: str, data: bytes | str) -> None:
            bundle.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)

        add("bundle.json", json.dumps(_manifest(version, has_packages)))
        add("NOTICES", _notices(has_packages))
        add("python.wasm", Path("python.wasm").read_bytes())
        for name, path in [*_standard_library(), *_packages()]:
            if path.suffix == ".py":
                add(f"{library}/{name}c", _compiled(path, f"/python/{library}/{name}"))
            else:
                add(f"{library}/{name}", path.read_bytes())
    draft.replace(target)


if __name__ == "__main__":
    pack(sys.argv[1] == "data", Path(sys.argv[2]))
