# Task: Find files in downloads/ with identical content, keep one of each, and move the rest to downloads/duplicates/.
# Leave a manifest so I can undo it.

import hashlib
import json

listing = call_tool("mcp:files:list_directory", {"path": "downloads"})["content"]
names = [l[7:] for l in listing.splitlines() if l.startswith("[FILE]")]

groups = {}
for name in names:
    content = call_tool("mcp:files:read_text_file", {"path": f"downloads/{name}"})["content"]
    groups.setdefault(hashlib.sha256(content.encode()).hexdigest(), []).append(name)


def looks_like_copy(name):
    return any(word in name.lower() for word in ("copy", "old", "backup"))


manifest = []
call_tool("mcp:files:create_directory", {"path": "downloads/duplicates"})
try:
    for same in groups.values():
        keep, *extras = sorted(same, key=lambda n: (looks_like_copy(n), n))
        for name in extras:
            move = {"source": f"downloads/{name}", "destination": f"downloads/duplicates/{name}"}
            call_tool("mcp:files:move_file", move)
            manifest.append({**move, "duplicate_of": keep})
finally:
    # Record whatever was moved, even if we stopped partway
    call_tool("mcp:files:write_file", {
        "path": "downloads/duplicates/manifest.json",
        "content": json.dumps(manifest, indent=2),
    })

manifest
