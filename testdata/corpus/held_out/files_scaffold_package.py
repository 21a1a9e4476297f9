# Task: Scaffold a new package packages/analytics like the others, with src/, test/ and a README. Don't overwrite
# anything that exists.

import json

BASE = "packages/analytics"


def exists(path):
    try:
        call_tool("mcp:files:get_file_info", {"path": path})
        return True
    except ToolError:
        return False


core = json.loads(call_tool("mcp:files:read_text_file", {"path": "packages/core/package.json"})["content"])
manifest = {
    "name": "@widgetly/analytics",
    "version": "0.1.0",
    "dependencies": {core["name"]: f"^{core['version']}"},
}

FILES = {
    "package.json": json.dumps(manifest, indent=2) + "\n",
    "README.md": "# @widgetly/analytics\n\nUsage analytics for Widgetly.\n",
    "src/index.js": "export function track(event) {\n  return { event };\n}\n",
    "test/index.test.js": 'import { track } from "../src/index.js";\n\nconsole.assert(track("a").event === "a");\n',
}

for folder in (BASE, f"{BASE}/src", f"{BASE}/test"):
    call_tool("mcp:files:create_directory", {"path": folder})

for rel, content in FILES.items():
    path = f"{BASE}/{rel}"
    if exists(path):
        print(f"exists, left alone: {path}")
        continue
    call_tool("mcp:files:write_file", {"path": path, "content": content})
    print(f"created {path}")

json.loads(call_tool("mcp:files:directory_tree", {"path": BASE})["content"])
