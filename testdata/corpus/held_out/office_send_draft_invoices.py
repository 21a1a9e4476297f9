# Task: Send all the draft invoices under $5,000. For bigger ones, open a ticket for Iris to check them.

LIMIT = 5000

drafts = call_tool("mcp:office:list_invoices", {"status": "draft"})["invoices"]
print(f"{len(drafts)} drafts")

attempted, held, errors = [], [], {}
for inv in drafts:
    try:
        if inv["total"] < LIMIT:
            print(call_tool("mcp:office:send_invoice", {"invoice_id": inv["id"]}, reason=f"Draft for ${inv['total']:,.2f}"))
            attempted.append(inv["id"])
        else:
            print(call_tool("mcp:office:create_ticket", {
                "subject": f"Check {inv['id']} before sending (${inv['total']:,.2f})",
                "description": "; ".join(line["description"] for line in inv["lines"]),
                "assignee": "iris",
                "tags": ["billing"],
            }))
            held.append(inv["id"])
    except Exception as e:
        errors[inv["id"]] = f"{type(e).__name__}: {e}"

still_draft = {i["id"] for i in call_tool("mcp:office:list_invoices", {"status": "draft"})["invoices"]}
{
    "sent": [i for i in attempted if i not in still_draft],
    "sent_but_still_draft": [i for i in attempted if i in still_draft],
    "held_for_review": held,
    "errors": errors,
}
