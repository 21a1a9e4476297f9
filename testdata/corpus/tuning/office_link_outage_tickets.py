# Task: Open one urgent incident ticket for the dashboard outage, assigned to Elin. Link every open ticket tagged
# "outage" to it, set them to pending, and alert #engineering.

import re

tickets, cursor = [], None
while True:
    page = call_tool("mcp:office:list_tickets", {"status": "open", "cursor": cursor} if cursor else {"status": "open"})
    tickets += page["tickets"]
    cursor = page["next_cursor"]
    if not cursor:
        break

affected = [t for t in tickets if "outage" in t["tags"]]
if not affected:
    return "No open outage tickets."

created = call_tool("mcp:office:create_ticket", {
    "subject": "Incident: dashboard outage",
    "description": "Reported in:\n" + "\n".join(f"- {t['id']}: {t['subject']}" for t in affected),
    "priority": "urgent",
    "assignee": "elin",
    "tags": ["incident"],
})
incident = re.search(r"T-\d+", created).group(0)

for t in affected:
    call_tool("mcp:office:add_ticket_comment", {
        "ticket_id": t["id"],
        "body": f"This is part of a wider outage that our engineers are working on ({incident}).",
        "public": True,
    })
    call_tool("mcp:office:update_ticket", {"ticket_id": t["id"], "status": "pending", "tags": t["tags"] + [f"incident-{incident}"]})

call_tool("mcp:office:post_message", {
    "channel": "engineering",
    "text": f"Dashboard outage: {incident} is assigned to @elin, with {len(affected)} customer reports linked.",
})

return {"incident": incident, "linked": [t["id"] for t in affected]}
