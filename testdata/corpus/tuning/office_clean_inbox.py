# Task: Clean up the inbox: archive newsletters, send obvious spam to spam, and file remittances under billing.

from collections import Counter


def folder_for(msg):
    text = f"{msg['subject']} {msg['body']}".lower()
    if "prize" in text or "winner" in text:
        return "spam"
    if "unsubscribe" in text:
        return "archive"
    if "remittance" in text:
        return "billing"
    return None


messages = call_tool("mcp:office:list_emails", {})["messages"]
moves = [(m, folder) for m in messages if (folder := folder_for(m))]

results = call_tools([("mcp:office:move_email", {"message_id": m["id"], "folder": folder}) for m, folder in moves])

moved = Counter()
for (msg, folder), res in zip(moves, results):
    if isinstance(res, Exception):
        print(f"Failed to move {msg['subject']!r}: {res}")
    else:
        moved[folder] += 1

remaining = call_tool("mcp:office:list_emails", {})["messages"]
{"moved": dict(moved), "left_in_inbox": [m["subject"] for m in remaining]}
