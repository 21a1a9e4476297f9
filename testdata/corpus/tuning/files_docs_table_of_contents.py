# Task: Add a table of contents under the title of each doc that has at least two sections.

import re


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


paths = call_tool("mcp:files:search_files", {"path": "docs", "pattern": "*.md"})["content"].splitlines()

changed = []
for path in sorted(paths):
    text = call_tool("mcp:files:read_text_file", {"path": path})["content"]
    sections = re.findall(r"^## (.+)$", text, re.M)
    if len(sections) < 2 or "**Contents**" in text:
        continue
    title = text.splitlines()[0]
    toc = "\n".join(f"- [{s}](#{anchor(s)})" for s in sections)
    diff = call_tool("mcp:files:edit_file", {
        "path": path,
        "edits": [{"oldText": f"{title}\n", "newText": f"{title}\n\n**Contents**\n\n{toc}\n"}],
    })
    print(diff["content"])
    changed.append(path.rsplit("/", 1)[-1])

f"Added a table of contents to {len(changed)} docs: {', '.join(changed)}"
