# Task: Mark customers we haven't contacted in the 90 days before 2025-03-17 as needing a follow-up.

from datetime import date, timedelta

cutoff = date(2025, 3, 17) - timedelta(days=90)
customers = call_tool("mcp:memory:search_nodes", {"query": "Last contact"})["entities"]

marked, errors = [], []
for c in customers:
    dates = [date.fromisoformat(o.split(": ")[1]) for o in c["observations"] if o.startswith("Last contact: ")]
    if not dates or max(dates) >= cutoff:
        continue
    try:
        res = call_tool("mcp:memory:add_observations", {"observations": [
            {"entityName": c["name"], "contents": [f"Needs follow-up: no contact since {max(dates)}"]},
        ]})
    except ToolError as e:
        errors.append(f"{c['name']}: {e}")
        continue
    if res["results"][0]["addedObservations"]:
        marked.append(c["name"])

{"checked": len(customers), "marked": marked, "errors": errors}
