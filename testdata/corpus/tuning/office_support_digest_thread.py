# Task: Post a digest of open tickets in #support: totals first, then one threaded reply per assignee.

from collections import Counter, defaultdict

tickets = []
page = call_tool("mcp:office:list_tickets", {"status": "open"})
tickets.extend(page["tickets"])
while page["next_cursor"]:
    page = call_tool("mcp:office:list_tickets", {"status": "open", "cursor": page["next_cursor"]})
    tickets.extend(page["tickets"])

priorities = Counter(t["priority"] for t in tickets)
breakdown = ", ".join(f"{priorities[p]} {p}" for p in ("urgent", "high", "normal", "low") if priorities[p])

parent = call_tool("mcp:office:post_message", {
    "channel": "support",
    "text": f"*Open tickets: {len(tickets)}* ({breakdown}). Details in the thread.",
})

queues = defaultdict(list)
for t in tickets:
    queues[t["assignee"] or "unassigned"].append(t)

for who, queue in sorted(queues.items()):
    call_tool("mcp:office:post_message", {
        "channel": "support",
        "thread_ts": parent["ts"],
        "text": f"*{who}* ({len(queue)})\n" + "\n".join(f"• {t['id']} [{t['priority']}] {t['subject']}" for t in queue),
    })

{"thread": parent["ts"], "replies": len(queues), "tickets": len(tickets)}
