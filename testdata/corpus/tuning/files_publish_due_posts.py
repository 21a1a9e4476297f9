# Task: Publish every draft blog post dated on or before 2025-03-17.

import re

TODAY = "2025-03-17"

paths = call_tool("mcp:files:search_files", {"path": "blog", "pattern": "*.md"})["content"].splitlines()

published, not_yet = [], []
for path in sorted(paths):
    head = call_tool("mcp:files:read_text_file", {"path": path, "head": 8})["content"]
    meta = dict(re.findall(r"^(\w+): (.*)$", head, re.M))
    if meta.get("status") != "draft":
        continue
    if meta["date"] > TODAY:
        not_yet.append(meta["title"])
        continue
    res = call_tool("mcp:files:edit_file", {
        "path": path,
        "edits": [{"oldText": "status: draft", "newText": "status: published"}],
    })
    if "+status: published" not in res["content"]:
        raise RuntimeError(f"Edit did not apply to {path}: {res['content']}")
    published.append(meta["title"])

{"published": published, "scheduled_for_later": not_yet}
