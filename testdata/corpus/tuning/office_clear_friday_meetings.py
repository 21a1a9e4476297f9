# Task: Friday 2025-03-21 is now a day off. Move all its meetings to the same time on Monday and tell #general.

from datetime import datetime, timedelta


def shift(stamp):
    return (datetime.fromisoformat(stamp) + timedelta(days=3)).isoformat()


events = call_tool("mcp:office:list_events", {"from": "2025-03-21", "to": "2025-03-21"})["events"]

moved, kept = [], []
for event in events:
    new = call_tool("mcp:office:create_event", {
        "title": event["title"],
        "start": shift(event["start"]),
        "end": shift(event["end"]),
        "attendees": event["attendees"],
    })
    # Only drop the original once the replacement exists
    if new.get("id"):
        call_tool("mcp:office:cancel_event", {"event_id": event["id"]})
        moved.append(f"{event['title']} ({event['start'][11:16]}): {new['link']}")
    else:
        kept.append(event["title"])

if moved:
    call_tool("mcp:office:post_message", {
        "channel": "general",
        "text": "Friday 21 March is a day off. These meetings moved to Monday:\n" + "\n".join(f"• {m}" for m in moved),
    })

{"moved": moved, "not_moved": kept}
