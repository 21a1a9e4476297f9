# Task: Tag every unresolved ticket from an enterprise customer with "enterprise" and make it at least high priority.

enterprise = {c["email"].lower() for c in call_tool("mcp:office:search_contacts", {}) if "enterprise" in c["tags"]}

tickets, cursor = [], None
while True:
    page = call_tool("mcp:office:list_tickets", {"cursor": cursor} if cursor else {})
    tickets.extend(page["tickets"])
    cursor = page["next_cursor"]
    if cursor is None:
        break

updates = []
for t in tickets:
    if t["status"] not in ("open", "pending") or (t["requester"] or "").lower() not in enterprise:
        continue
    change = {}
    if "enterprise" not in t["tags"]:
        change["tags"] = [*t["tags"], "enterprise"]
    if t["priority"] in ("low", "normal"):
        change["priority"] = "high"
    if change:
        updates.append({"ticket_id": t["id"], **change})

results = call_tools(
    [("mcp:office:update_ticket", u) for u in updates],
    reason="Tag and prioritize enterprise customers' tickets",
)

ok = [r["id"] for r in results if not isinstance(r, Exception) and "enterprise" in r["tags"]]
{"updated": ok, "failed": [u["ticket_id"] for u in updates if u["ticket_id"] not in ok]}
