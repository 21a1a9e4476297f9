# Task: Set timeout to 60 in all the config files. Back each one up first, and make sure they're still valid JSON.

import json


def read(path):
    return call_tool("mcp:files:read_text_file", {"path": path})["content"]


def write(path, content):
    return call_tool("mcp:files:write_file", {"path": path, "content": content})


listing = call_tool("mcp:files:list_directory", {"path": "config"})["content"]
configs = sorted(line[7:] for line in listing.splitlines() if line.endswith(".json"))

call_tool("mcp:files:create_directory", {"path": "config/backup"})

report = {}
for name in configs:
    path = f"config/{name}"
    original = read(path)
    write(f"config/backup/{name}", original)

    cfg = json.loads(original)
    old = cfg.get("timeout")
    cfg["timeout"] = 60
    write(path, json.dumps(cfg, indent=2) + "\n")

    # Read it back to be sure it parses and has the new value
    check = json.loads(read(path))
    assert check["timeout"] == 60, f"{path} was not updated"
    report[name] = f"{old} -> 60"

report
