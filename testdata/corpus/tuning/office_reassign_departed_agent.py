# Task: Dev has left. Give his open and pending tickets to Chloe with an internal note, cancel his meetings for the
# rest of March, and email Chloe the list.

import asyncio


async def tickets_with(status):
    found, args = [], {"assignee": "dev", "status": status}
    while True:
        page = await call_tool_async("mcp:office:list_tickets", args)
        found += page["tickets"]
        if not page["next_cursor"]:
            return found
        args = {**args, "cursor": page["next_cursor"]}


async def main():
    open_, pending, calendar = await asyncio.gather(
        tickets_with("open"),
        tickets_with("pending"),
        call_tool_async("mcp:office:list_events", {"from": "2025-03-17", "to": "2025-03-31", "attendee": "dev@example.com"}),
    )
    tickets = open_ + pending

    for t in tickets:
        await call_tool_async("mcp:office:update_ticket", {"ticket_id": t["id"], "assignee": "chloe"})
        await call_tool_async("mcp:office:add_ticket_comment", {
            "ticket_id": t["id"], "body": "Reassigned to Chloe because Dev has left.",
        })

    for event in calendar["events"]:
        await call_tool_async("mcp:office:cancel_event", {"event_id": event["id"]})

    await call_tool_async("mcp:office:send_email", {
        "to": "chloe@example.com",
        "subject": f"{len(tickets)} tickets reassigned to you",
        "body": "\n".join(f"{t['id']} [{t['status']}, {t['priority']}] {t['subject']}" for t in tickets),
    })
    return {"reassigned": [t["id"] for t in tickets], "cancelled": [e["title"] for e in calendar["events"]]}


await main()
