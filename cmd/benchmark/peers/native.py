"""Speaks as peer.js does, for native CPython."""

import json
import sys
import time

print(0, flush=True)
for line in sys.stdin:
    code = json.loads(line)
    began = time.perf_counter()
    exec(code, vars(sys.modules["__main__"]) if code.startswith("# shared") else {})
    print((time.perf_counter() - began) * 1000, flush=True)
