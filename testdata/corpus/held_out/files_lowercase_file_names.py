# Task: Rename the files in downloads/ and docs/ to lowercase-with-dashes, and fix any links in the docs that break.

import os
import re


def list_files(folder):
    out = call_tool("mcp:files:list_directory", {"path": folder})["content"]
    return sorted(line[len("[FILE] "):] for line in out.splitlines() if line.startswith("[FILE] "))


def slug(name):
    stem, ext = os.path.splitext(name)
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-") + ext.lower()


renames = {}
for folder in ("downloads", "docs"):
    existing = set(list_files(folder))
    for name in sorted(existing):
        new = slug(name)
        if new == name:
            continue
        if new in existing:
            print(f"Skipping {folder}/{name}: {new} already exists")
            continue
        call_tool("mcp:files:move_file", {"source": f"{folder}/{name}", "destination": f"{folder}/{new}"})
        existing.add(new)
        renames[name] = new

links_fixed = 0
for name in list_files("docs"):
    text = call_tool("mcp:files:read_text_file", {"path": f"docs/{name}"})["content"]
    edits = [{"oldText": f"]({old})", "newText": f"]({new})"} for old, new in renames.items() if f"]({old})" in text]
    if edits:
        call_tool("mcp:files:edit_file", {"path": f"docs/{name}", "edits": edits})
        links_fixed += len(edits)

{"renamed": renames, "links_fixed": links_fixed}
