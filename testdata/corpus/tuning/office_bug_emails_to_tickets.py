# Task: Turn the bug reports in the inbox into tickets, reply to each sender with the ticket number, and archive the email.

import re

inbox = call_tool("mcp:office:list_emails", {"folder": "inbox"})["messages"]
reports = [m for m in inbox if re.search(r"\b(bug|error|crash)", m["subject"], re.I)]

handled, problems = [], []
for msg in reports:
    try:
        confirmation = call_tool("mcp:office:create_ticket", {
            "subject": msg["subject"],
            "description": msg["body"],
            "requester": msg["from"],
            "priority": "high" if "urgent" in msg["body"].lower() else "normal",
            "tags": ["bug", "from-email"],
        })
        match = re.search(r"T-\d+", confirmation)
        if not match:
            problems.append({"email": msg["id"], "error": f"no ticket ID in {confirmation!r}"})
            continue
        ticket_id = match.group()
        call_tool("mcp:office:send_email", {
            "to": msg["from"],
            "subject": f"Re: {msg['subject']} [{ticket_id}]",
            "body": f"Thanks for the report. We're tracking it as {ticket_id} and will keep you posted.",
        })
        call_tool("mcp:office:move_email", {"message_id": msg["id"], "folder": "archive"})
        handled.append({"from": msg["from"], "ticket": ticket_id})
    except ToolError as e:
        problems.append({"email": msg["id"], "error": str(e)})

{"handled": handled, "problems": problems}
