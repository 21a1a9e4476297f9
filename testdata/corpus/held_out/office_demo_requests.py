# Task: For each demo request in the inbox, add the sender as a lead, book a 45-minute demo with Hugo on 2025-03-25
# (hourly from 10:00), and email them the details.

import re
from datetime import datetime, timedelta

HOST = "hugo@example.com"

requests = [m for m in call_tool("mcp:office:list_emails", {})["messages"] if "demo" in m["subject"].lower()]
slot = datetime(2025, 3, 25, 10)

booked = []
for msg in requests:
    intro = re.search(r"I am (.+?) from (.+?)\.", msg["body"])
    name, company = intro.groups() if intro else (msg["from"], "")

    known = call_tool("mcp:office:search_contacts", {"query": msg["from"]})
    if known:
        contact_id = known[0]["id"]
    else:
        contact_id = call_tool("mcp:office:create_contact", {
            "name": name, "email": msg["from"], "company": company, "tags": ["lead"],
        })["id"]

    event = call_tool("mcp:office:create_event", {
        "title": f"Demo for {company or name}",
        "start": slot,
        "end": slot + timedelta(minutes=45),
        "attendees": [HOST, msg["from"]],
    })
    call_tool("mcp:office:send_email", {
        "to": msg["from"],
        "cc": [HOST],
        "subject": "Your demo is booked",
        "body": f"Hi {name.split()[0]},\n\nWe've booked your demo for {slot:%A %d %B at %H:%M}.\nDetails: {event['link']}\n",
    })
    booked.append({"contact": contact_id, "event": event["id"], "when": slot.isoformat()})
    slot += timedelta(hours=1)

booked
