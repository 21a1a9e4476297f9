# Task: Redact the email addresses in our log files, and confirm none are left.

import re

EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")

paths = sorted(call_tool("mcp:files:search_files", {"path": "logs", "pattern": "**/*.log"})["content"].splitlines())

total = 0
touched = 0
for path in paths:
    text = call_tool("mcp:files:read_text_file", {"path": path})["content"]
    redacted, n = EMAIL.subn("[email removed]", text)
    if n:
        call_tool("mcp:files:write_file", {"path": path, "content": redacted})
        total += n
        touched += 1

everything = call_tool("mcp:files:read_multiple_files", {"paths": paths})["content"]
leftover = EMAIL.findall(everything)
if leftover:
    raise RuntimeError(f"{len(leftover)} addresses are still in the logs")

f"Redacted {total} address(es) in {touched} of {len(paths)} log files; none remain."
