# Task: Make a chat channel for each enterprise customer and post an intro with their contact and outstanding balance.

import re

existing = {c["name"]: c["id"] for c in call_tool("mcp:office:list_channels", {})["channels"]}
customers = [c for c in call_tool("mcp:office:search_contacts", {"query": "enterprise"}) if "enterprise" in c["tags"]]

channels = {}
for c in customers:
    name = "cust-" + re.sub(r"[^a-z0-9]+", "-", c["company"].lower())
    channel_id = existing.get(name)
    if channel_id is None:
        res = call_tool("mcp:office:create_channel", {"name": name, "topic": f"Everything about {c['company']}"})
        if not res.get("ok"):
            print(f"Could not create #{name}: {res}")
            continue
        channel_id = res["channel"]["id"]

    invoices = call_tool("mcp:office:list_invoices", {"contact_id": c["id"], "status": "sent"})["invoices"]
    call_tool("mcp:office:post_message", {
        "channel": channel_id,
        "text": f"This channel is for {c['company']}. Main contact: {c['name']} <{c['email']}>. "
                f"Outstanding: ${sum(i['balance'] for i in invoices):,.2f}.",
    })
    channels[name] = channel_id

channels
