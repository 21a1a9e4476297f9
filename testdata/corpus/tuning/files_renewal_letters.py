# Task: Use templates/renewal.txt to write a letter for each customer renewing in April 2025. Put them in letters/.

import csv
import re

template, customers = (
    call_tool("mcp:files:read_text_file", {"path": p})["content"]
    for p in ("templates/renewal.txt", "data/customers.csv")
)

due = {}
for row in csv.DictReader(customers.splitlines()):
    if row["renewal"].startswith("2025-04"):
        due.setdefault(row["name"], row)  # the file has duplicate rows

call_tool("mcp:files:create_directory", {"path": "letters"})

calls = [
    ("mcp:files:write_file", {
        "path": f"letters/{name.lower().replace(' ', '-')}.txt",
        "content": re.sub(r"\{\{(\w+)\}\}", lambda m: row[m.group(1)], template),
    })
    for name, row in due.items()
]
results = call_tools(calls, reason="Write the April renewal letters")

{
    "written": [args["path"] for (_, args), r in zip(calls, results) if not isinstance(r, Exception)],
    "failed": {args["path"]: str(r) for (_, args), r in zip(calls, results) if isinstance(r, Exception)},
}
