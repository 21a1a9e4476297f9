# Task: Close tickets that have been solved for more than a week (today is 2025-03-17), with a short note to the customer.

CUTOFF = "2025-03-10"

solved = []
args = {"status": "solved"}
while True:
    page = call_tool("mcp:office:list_tickets", args)
    solved.extend(page["tickets"])
    if page["next_cursor"] is None:
        break
    args["cursor"] = page["next_cursor"]

closed = []
for t in solved:
    if t["updated"] >= CUTOFF:
        continue
    # Comment first, since closed tickets can't be changed
    call_tool("mcp:office:add_ticket_comment", {
        "ticket_id": t["id"],
        "body": "We haven't heard back, so we're closing this ticket. Write to us any time if you need more help.",
        "public": True,
    })
    updated = call_tool("mcp:office:update_ticket", {"ticket_id": t["id"], "status": "closed"})
    assert updated["status"] == "closed", f"{t['id']} is still {updated['status']}"
    closed.append(t["id"])

f"Closed {len(closed)} of {len(solved)} solved tickets: {', '.join(closed)}"
