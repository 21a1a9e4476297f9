# Task: Add "# SPDX-License-Identifier: MIT" to the top of every Python file under src/ that doesn't have it yet.

HEADER = "# SPDX-License-Identifier: MIT"

found = call_tool("mcp:files:search_files", {"path": "src", "pattern": "**/*.py"})["content"]
paths = sorted(p for p in found.splitlines() if p.endswith(".py"))

updated, skipped = [], []
for path in paths:
    source = call_tool("mcp:files:read_text_file", {"path": path})["content"]
    if HEADER in source:
        skipped.append(path)
        continue
    call_tool("mcp:files:write_file", {"path": path, "content": f"{HEADER}\n{source}"})
    updated.append(path)

{"updated": updated, "already_had_header": skipped}
