# Task: Book me (elin@example.com) a 30-minute 1:1 with each of the other engineers on 2025-03-19, at the first time
# between 9 and 5 that we're both free.

from datetime import datetime, timedelta

ME = "elin@example.com"
DAY = "2025-03-19"
SLOT = timedelta(minutes=30)


def busy(email):
    events = call_tool("mcp:office:list_events", {"from": DAY, "to": DAY, "attendee": email})["events"]
    return [(datetime.fromisoformat(e["start"]), datetime.fromisoformat(e["end"])) for e in events]


def first_free(blocks):
    t = datetime.fromisoformat(f"{DAY}T09:00")
    while t + SLOT <= datetime.fromisoformat(f"{DAY}T17:00"):
        if all(t + SLOT <= start or t >= end for start, end in blocks):
            return t
        t += SLOT


booked, no_slot = [], []
for user in call_tool("mcp:office:list_users", {"team": "engineering"}):
    if user["email"] == ME or not user["active"]:
        continue
    start = first_free(busy(ME) + busy(user["email"]))
    if start is None:
        no_slot.append(user["name"])
        continue
    event = call_tool("mcp:office:create_event", {
        "title": f"1:1 Elin / {user['name'].split()[0]}",
        "start": start.isoformat(),
        "end": (start + SLOT).isoformat(),
        "attendees": [ME, user["email"]],
    })
    booked.append({"with": user["name"], "at": f"{start:%H:%M}", "link": event["link"]})

{"booked": booked, "no_free_slot": no_slot}
