# Task: Email one reminder to each customer with invoices overdue as of 2025-03-17, then post the total in #finance.

from collections import defaultdict
from datetime import date

TODAY = date(2025, 3, 17)

overdue = defaultdict(list)
for inv in call_tool("mcp:office:list_invoices", {"status": "sent"})["invoices"]:
    if inv["balance"] > 0 and date.fromisoformat(inv["due_date"]) < TODAY:
        overdue[inv["contact_id"]].append(inv)

sent, failed = [], []
for contact_id, invoices in overdue.items():
    contact = call_tool("mcp:office:get_contact", {"contact_id": contact_id})
    owed = sum(i["balance"] for i in invoices)
    lines = "\n".join(f"  {i['id']}: ${i['balance']:,.2f}, due {i['due_date']}" for i in invoices)
    try:
        call_tool("mcp:office:send_email", {
            "to": contact["email"],
            "subject": f"Payment reminder: ${owed:,.2f} overdue",
            "body": f"Hi {contact['name'].split()[0]},\n\nThese invoices are past due:\n\n{lines}\n\n"
                    "If you have already paid, please ignore this message.\n\nThank you",
        })
        sent.append((contact["company"], owed))
    except ToolError as e:
        failed.append((contact["company"], str(e)))

text = f"Sent {len(sent)} overdue reminders covering ${sum(owed for _, owed in sent):,.2f}."
if failed:
    text += " Could not reach: " + ", ".join(company for company, _ in failed)
call_tool("mcp:office:post_message", {"channel": "finance", "text": text})

{"reminded": dict(sent), "failed": dict(failed)}
