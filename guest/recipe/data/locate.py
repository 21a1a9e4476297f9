"""Prints the name, the hash and the address of each pinned package, given a pylock.toml of them."""

import re
import sys
import tomllib
from pathlib import Path


def locate(pins: Path, lock: Path) -> None:
    addresses = {
        file["hashes"]["sha256"]: file["url"]
        for package in tomllib.loads(lock.read_text())["packages"]
        for file in (package["sdist"], *package.get("wheels", ()))
    }
    for name, digest in re.findall(r"^(\S+)==\S+ +# (\w+)$", pins.read_text(), re.MULTILINE):
        print(name, digest, addresses[digest])


if __name__ == "__main__":
    locate(Path(sys.argv[1]), Path(sys.argv[2]))
