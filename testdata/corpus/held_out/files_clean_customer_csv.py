# Task: Clean up data/customers.csv: normalize the emails, drop duplicates, and put rows with a bad email in
# a separate file. Keep the original.

import csv
import io
import re

raw = call_tool("mcp:files:read_text_file", {"path": "data/customers.csv"})["content"]
reader = csv.DictReader(io.StringIO(raw))

clean, rejected, seen = [], [], set()
duplicates = 0
for row in reader:
    row["email"] = row["email"].strip().lower()
    if not re.fullmatch(r"[^@\s]+@[^@\s]+\.\w+", row["email"]):
        rejected.append(row)
    elif row["email"] in seen:
        duplicates += 1
    else:
        seen.add(row["email"])
        clean.append(row)


def to_csv(rows):
    out = io.StringIO()
    writer = csv.DictWriter(out, fieldnames=reader.fieldnames, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


call_tool("mcp:files:move_file", {"source": "data/customers.csv", "destination": "data/customers.original.csv"})
call_tool("mcp:files:write_file", {"path": "data/customers.csv", "content": to_csv(clean)})
if rejected:
    call_tool("mcp:files:write_file", {"path": "data/customers.rejected.csv", "content": to_csv(rejected)})

print(call_tool("mcp:files:list_directory_with_sizes", {"path": "data"})["content"])
{"kept": len(clean), "duplicates_dropped": duplicates, "rejected": len(rejected)}
