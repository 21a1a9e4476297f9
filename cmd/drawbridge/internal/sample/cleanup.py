from drawbridge import call_tool

tickets = call_tool("mcp:shop:list_tickets")["tickets"]
stale = [ticket for ticket in tickets if ticket["days_idle"] > 30]

for ticket in stale:
    if ticket["spam"]:
        call_tool("mcp:shop:delete_ticket", {"id": ticket["id"]})
        continue
    change = {
        "id": ticket["id"],
        "status": "escalated" if ticket["unpaid_refund"] else "closed",
        "notify": ticket["email"],
        "comment": "We have not heard from you for a month.\nReply to open this ticket again.",
    }
    call_tool("mcp:shop:update_ticket", change)

print(f"{len(stale)} of {len(tickets)} tickets were stale")
