# Task: Go through the meeting notes and make a todo file for each person with their open action items.

import re
from collections import defaultdict
from datetime import datetime

listing = call_tool("mcp:files:list_directory", {"path": "notes"})["content"]
notes = sorted(re.findall(r"^\[FILE\] (.+\.md)$", listing, re.M))
contents = call_tools([("mcp:files:read_text_file", {"path": f"notes/{n}"}) for n in notes])

todos = defaultdict(list)
for name, res in zip(notes, contents):
    if isinstance(res, Exception):
        print(f"Could not read {name}: {res}")
        continue
    for person, item in re.findall(r"^- \[ \] @(\w+) (.+)$", res["content"], re.M):
        todos[person].append(f"- [ ] {item} (from {name})")

call_tool("mcp:files:create_directory", {"path": "todo"})
generated = datetime.now().strftime("%Y-%m-%d %H:%M")
for person, items in sorted(todos.items()):
    body = f"# Open items for {person}\n\n_Generated {generated}_\n\n" + "\n".join(items) + "\n"
    res = call_tool("mcp:files:write_file", {"path": f"todo/{person}.md", "content": body})
    print(res["content"])

{person: len(items) for person, items in todos.items()}
