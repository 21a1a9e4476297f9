# Task: Rename fetch_data to load_records everywhere in src/.

import re

OLD, NEW = "fetch_data", "load_records"
pattern = re.compile(rf"\b{OLD}\b")

paths = sorted(call_tool("mcp:files:search_files", {"path": "src", "pattern": "**/*.py"})["content"].splitlines())
originals = {p: call_tool("mcp:files:read_text_file", {"path": p})["content"] for p in paths}
changes = {p: pattern.sub(NEW, src) for p, src in originals.items() if pattern.search(src)}

# Make sure everything still parses before touching any file
for path, src in changes.items():
    compile(src, path, "exec")

written = []
try:
    for path, src in changes.items():
        call_tool("mcp:files:write_file", {"path": path, "content": src})
        written.append(path)
except ToolError:
    # A half-applied rename would break imports, so put things back
    for path in written:
        call_tool("mcp:files:write_file", {"path": path, "content": originals[path]})
    raise

{path.split("/src/")[-1]: len(pattern.findall(originals[path])) for path in written}
