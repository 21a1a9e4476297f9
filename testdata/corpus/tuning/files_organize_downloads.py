# Task: Sort my downloads folder into subfolders by file type.

from pathlib import PurePosixPath

CATEGORIES = {
    ".csv": "spreadsheets",
    ".xlsx": "spreadsheets",
    ".txt": "documents",
    ".md": "documents",
    ".pdf": "documents",
    ".svg": "images",
    ".png": "images",
}

listing = call_tool("mcp:files:list_directory", {"path": "downloads"})["content"]
plan = {}
for line in listing.splitlines():
    kind, _, name = line.partition(" ")
    if kind == "[FILE]":
        plan[name] = CATEGORIES.get(PurePosixPath(name).suffix.lower(), "other")

for folder in sorted(set(plan.values())):
    call_tool("mcp:files:create_directory", {"path": f"downloads/{folder}"})

errors = []
for name, folder in plan.items():
    try:
        call_tool("mcp:files:move_file", {"source": f"downloads/{name}", "destination": f"downloads/{folder}/{name}"})
        print(f"{name} -> {folder}/")
    except ToolError as e:
        errors.append(f"{name}: {e}")

after = call_tool("mcp:files:list_directory", {"path": "downloads"})["content"]
{"moved": len(plan) - len(errors), "errors": errors, "downloads_now": after.splitlines()}
