# Task: Assign the unassigned open tickets to the active support people, evening out their workloads.

from collections import Counter


def all_tickets(**filters):
    tickets, cursor = [], None
    while True:
        page = call_tool("mcp:office:list_tickets", {**filters, **({"cursor": cursor} if cursor else {})})
        tickets += page["tickets"]
        cursor = page["next_cursor"]
        if not cursor:
            return tickets


agents = [u["username"] for u in call_tool("mcp:office:list_users", {"team": "support"}) if u["active"]]
tickets = all_tickets(status="open")
load = Counter(t["assignee"] for t in tickets if t["assignee"] in agents)

rank = {"urgent": 0, "high": 1, "normal": 2, "low": 3}
assignments = {}
for ticket in sorted((t for t in tickets if not t["assignee"]), key=lambda t: rank[t["priority"]]):
    agent = min(agents, key=lambda a: load[a])
    updated = call_tool("mcp:office:update_ticket", {"ticket_id": ticket["id"], "assignee": agent})
    load[agent] += 1
    assignments[updated["id"]] = updated["assignee"]

{"assigned": assignments, "open_tickets_per_agent": dict(load)}
