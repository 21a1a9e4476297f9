# Task: Raise the priority by one level on open tickets with no update since 2025-03-10, and list them in #support.

LEVELS = ["low", "normal", "high", "urgent"]


def iter_tickets(status):
    cursor = None
    while True:
        args = {"status": status}
        if cursor:
            args["cursor"] = cursor
        page = call_tool("mcp:office:list_tickets", args)
        yield from page["tickets"]
        if not (cursor := page.get("next_cursor")):
            break


stale = [t for t in iter_tickets("open") if t["updated"] < "2025-03-10" and t["priority"] != "urgent"]

lines = []
for t in stale:
    new_priority = LEVELS[LEVELS.index(t["priority"]) + 1]
    after = call_tool("mcp:office:update_ticket", {"ticket_id": t["id"], "priority": new_priority})
    lines.append(f"{after['id']} {after['subject']}: {t['priority']} → {after['priority']} ({after['assignee'] or 'unassigned'})")

if lines:
    call_tool("mcp:office:post_message", {"channel": "support", "text": "Escalated stale tickets:\n" + "\n".join(lines)})

lines
