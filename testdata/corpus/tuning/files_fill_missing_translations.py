# Task: Sync the locale files with en.json: add missing keys (English text prefixed with "TODO: ") and remove
# keys that English no longer has.

import json


def load(name):
    return json.loads(call_tool("mcp:files:read_text_file", {"path": f"locales/{name}"})["content"])


english = load("en.json")
listing = call_tool("mcp:files:list_directory", {"path": "locales"})["content"]
others = [l.split()[-1] for l in listing.splitlines() if l.endswith(".json") and not l.endswith(" en.json")]

summary = {}
for name in others:
    current = load(name)
    added = [k for k in english if k not in current]
    removed = [k for k in current if k not in english]
    if not added and not removed:
        continue
    synced = {k: current.get(k, f"TODO: {v}") for k, v in english.items()}
    call_tool(
        "mcp:files:write_file",
        {"path": f"locales/{name}", "content": json.dumps(synced, indent=2, ensure_ascii=False) + "\n"},
        reason=f"Sync {name} with en.json",
    )
    summary[name] = {"added": added, "removed": removed}

out_of_sync = [name for name in others if load(name).keys() != english.keys()]
{"changes": summary, "still_out_of_sync": out_of_sync}
