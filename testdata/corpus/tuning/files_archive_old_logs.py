# Task: Move log files from before March 2025 into logs/archive/YYYY-MM/.

import re
from datetime import date

CUTOFF = date(2025, 3, 1)

listing = call_tool("mcp:files:list_directory", {"path": "logs"})["content"]
names = [line.removeprefix("[FILE] ") for line in listing.splitlines() if line.startswith("[FILE]")]

made_dirs = set()
moved, failed = [], []
for name in sorted(names):
    m = re.search(r"\d{4}-\d{2}-\d{2}", name)
    if not m:
        continue
    day = date.fromisoformat(m.group())
    if day >= CUTOFF:
        continue
    folder = f"logs/archive/{day:%Y-%m}"
    try:
        if folder not in made_dirs:
            call_tool("mcp:files:create_directory", {"path": folder})
            made_dirs.add(folder)
        call_tool("mcp:files:move_file", {"source": f"logs/{name}", "destination": f"{folder}/{name}"})
        moved.append(name)
    except ToolError as e:
        failed.append({"file": name, "error": str(e)})

print(f"Archived {len(moved)} log file(s), {len(failed)} failed")
{"moved": moved, "failed": failed}
