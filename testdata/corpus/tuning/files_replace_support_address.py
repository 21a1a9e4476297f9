# Task: Our support address changed from help@oldmail.example to support@widgetly.example. Update all the Markdown.

OLD = "help@oldmail.example"
NEW = "support@widgetly.example"

allowed = call_tool("mcp:files:list_allowed_directories")["content"]
root = next(line.strip() for line in allowed.splitlines() if line.strip().startswith("/"))

matches = call_tool("mcp:files:search_files", {"path": root, "pattern": "**/*.md"})["content"]

results = []
for path in sorted(matches.splitlines()):
    text = call_tool("mcp:files:read_text_file", {"path": path})["content"]
    lines = [line for line in text.splitlines() if OLD in line]
    if not lines:
        continue
    edits = [{"oldText": line, "newText": line.replace(OLD, NEW)} for line in lines]
    entry = {"file": path.removeprefix(root + "/"), "lines": len(lines)}
    try:
        call_tool("mcp:files:edit_file", {"path": path, "edits": edits})
        entry["ok"] = OLD not in call_tool("mcp:files:read_text_file", {"path": path})["content"]
    except ToolError as e:
        entry.update(ok=False, error=str(e))
    results.append(entry)

{"all_ok": all(r["ok"] for r in results), "files": results}
