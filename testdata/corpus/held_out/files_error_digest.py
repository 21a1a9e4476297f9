# Task: Pull the ERROR lines out of all the logs into one file per component under reports/errors/, plus a summary.

import asyncio
from collections import defaultdict


async def read_log(name):
    res = await call_tool_async("mcp:files:read_text_file", {"path": f"logs/{name}"})
    return name, res["content"]


listing = await call_tool("mcp:files:list_directory", {"path": "logs"})
names = sorted(l.split("] ", 1)[1] for l in listing["content"].splitlines() if l.endswith(".log"))
logs = await asyncio.gather(*(read_log(n) for n in names))

errors = defaultdict(list)
for name, text in logs:
    day = name.removeprefix("app-").removesuffix(".log")
    for line in text.splitlines():
        time, level, component, message = line.split(" ", 3)
        if level == "ERROR":
            errors[component].append(f"{day} {time} {message}")

await call_tool("mcp:files:create_directory", {"path": "reports/errors"})
await asyncio.gather(*(
    call_tool_async("mcp:files:write_file", {"path": f"reports/errors/{component}.txt", "content": "\n".join(lines) + "\n"})
    for component, lines in errors.items()
))

counts = {c: len(lines) for c, lines in sorted(errors.items(), key=lambda kv: -len(kv[1]))}
table = "| Component | Errors |\n|---|---|\n" + "".join(f"| {c} | {n} |\n" for c, n in counts.items())
await call_tool("mcp:files:write_file", {"path": "reports/errors/SUMMARY.md", "content": "# Errors\n\n" + table})

counts
