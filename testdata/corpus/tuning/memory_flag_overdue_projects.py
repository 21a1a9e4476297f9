# Task: It's 2025-03-17. Flag active projects that are past their deadline and open a ticket for each one's lead.

import re
from datetime import date

TODAY = date(2025, 3, 17)

graph = call_tool("mcp:memory:read_graph", {})
leads = {r["to"]: r["from"] for r in graph["relations"] if r["relationType"] == "leads"}
usernames = {u["name"]: u["username"] for u in call_tool("mcp:office:list_users", {}) if u["active"]}

flagged = []
for project in graph["entities"]:
    facts = dict(o.split(": ", 1) for o in project["observations"] if ": " in o)
    if project["entityType"] != "project" or facts.get("Status") != "active":
        continue
    late = (TODAY - date.fromisoformat(facts["Deadline"])).days
    if late <= 0:
        continue

    lead = leads.get(project["name"])
    ticket = {
        "subject": f"{project['name']} is {late} days overdue",
        "description": f"The deadline was {facts['Deadline']}. Lead: {lead}. Please set a new date.",
        "tags": ["overdue"],
    }
    if lead in usernames:
        ticket["assignee"] = usernames[lead]
    reply = call_tool("mcp:office:create_ticket", ticket)
    match = re.search(r"T-\d+", str(reply))
    ticket_id = match.group(0) if match else "unknown"

    call_tool("mcp:memory:add_observations", {"observations": [
        {"entityName": project["name"], "contents": [f"Overdue as of {TODAY}", f"Tracking ticket: {ticket_id}"]},
    ]})
    flagged.append({"project": project["name"], "days_late": late, "ticket": ticket_id})

flagged
