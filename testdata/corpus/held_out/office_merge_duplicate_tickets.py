# Task: Find open tickets with the same subject and requester. Copy the comments to the earliest and close the rest.

from collections import defaultdict

groups = defaultdict(list)
params = {"status": "open"}
while params is not None:
    page = call_tool("mcp:office:list_tickets", params)
    for t in page["tickets"]:
        groups[(t["requester"], t["subject"].strip().lower())].append(t["id"])
    params = {"status": "open", "cursor": page["next_cursor"]} if page["next_cursor"] else None


def note(ticket_id, body, public=False):
    call_tool("mcp:office:add_ticket_comment", {"ticket_id": ticket_id, "body": body, "public": public})


merged = {}
for ids in groups.values():
    primary, *duplicates = sorted(ids, key=lambda i: int(i.split("-")[1]))
    for dup in duplicates:
        for comment in call_tool("mcp:office:get_ticket", {"ticket_id": dup})["comments"]:
            note(primary, f"From {dup}: {comment['body']}")
        note(dup, f"Merged into {primary}. We'll follow up there.", public=True)
        call_tool("mcp:office:update_ticket", {"ticket_id": dup, "status": "closed"})
        merged[dup] = primary

for dup, primary in merged.items():
    print(dup, "->", primary, call_tool("mcp:office:get_ticket", {"ticket_id": dup})["status"])

merged
