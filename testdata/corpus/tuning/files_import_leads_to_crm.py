# Task: Import data/leads.csv into our contacts, tagged "lead". Write any rows that fail to data/leads-failed.csv.

import csv
import io

BATCH = 5

text = call_tool("mcp:files:read_text_file", {"path": "data/leads.csv"})["content"]
rows = list(csv.DictReader(io.StringIO(text)))

created_ids, failures = [], []
for start in range(0, len(rows), BATCH):
    batch = rows[start:start + BATCH]
    res = call_tool("mcp:office:import_contacts", {"contacts": [{**row, "tags": ["lead"]} for row in batch]})
    created_ids.extend(res.get("ids", []))
    for err in res.get("errors", []):
        failures.append({**batch[err["index"]], "error": err["message"]})

if failures:
    out = io.StringIO()
    writer = csv.DictWriter(out, fieldnames=["name", "email", "company", "error"])
    writer.writeheader()
    writer.writerows(failures)
    call_tool("mcp:files:write_file", {"path": "data/leads-failed.csv", "content": out.getvalue()})

{"rows": len(rows), "imported": len(created_ids), "failed": failures}
