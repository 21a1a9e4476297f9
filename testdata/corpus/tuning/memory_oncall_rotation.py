# Task: Set up a six-week on-call rotation from 2025-03-24 for the Platform Team's engineers, with a primary and a backup.

from datetime import date, timedelta

graph = await call_tool("mcp:memory:read_graph", {})
platform = {r["from"] for r in graph["relations"] if r["relationType"] == "member_of" and r["to"] == "Platform Team"}
engineers = sorted(e["name"] for e in graph["entities"] if e["name"] in platform and "Role: engineer" in e["observations"])

shifts, relations, schedule = [], [], []
for week in range(6):
    start = date(2025, 3, 24) + timedelta(weeks=week)
    name = f"On-call week of {start}"
    primary = engineers[week % len(engineers)]
    backup = engineers[(week + 1) % len(engineers)]
    shifts.append({
        "name": name,
        "entityType": "shift",
        "observations": [f"Starts: {start}", f"Ends: {start + timedelta(days=6)}"],
    })
    relations += [
        {"from": primary, "to": name, "relationType": "is_primary_for"},
        {"from": backup, "to": name, "relationType": "is_backup_for"},
    ]
    schedule.append(f"{start}: {primary} (backup {backup})")

await call_tool("mcp:memory:create_entities", {"entities": shifts}, reason="Create the on-call shifts")
await call_tool("mcp:memory:create_relations", {"relations": relations}, reason="Assign engineers to the shifts")

schedule
