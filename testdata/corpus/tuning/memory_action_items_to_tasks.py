# Task: Turn each "Action:" note on a meeting into its own task entity, assigned to the person and linked to the meeting.

import re

meetings = [e for e in call_tool("mcp:memory:search_nodes", {"query": "Action:"})["entities"] if e["entityType"] == "meeting"]

tasks = []
for meeting in meetings:
    for obs in meeting["observations"]:
        m = re.match(r"Action: (.+?) to (.+)", obs)
        if not m:
            continue
        owner, what = m.groups()
        name = f"Task: {what}"
        call_tool("mcp:memory:create_entities", {
            "entities": [{"name": name, "entityType": "task", "observations": ["Status: open"]}],
        })
        call_tool("mcp:memory:create_relations", {"relations": [
            {"from": owner, "to": name, "relationType": "is_assigned"},
            {"from": meeting["name"], "to": name, "relationType": "produced"},
        ]})
        tasks.append({"task": name, "owner": owner, "meeting": meeting["name"]})

print(f"Created {len(tasks)} tasks from {len(meetings)} meetings")
tasks
