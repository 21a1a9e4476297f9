# Task: Record the payments from the remittance emails. Send a receipt, saying what's still owed if anything, and
# file each email under billing.

import re

PAID = re.compile(r"\$([\d,]+\.\d{2}) for (INV-\d+)")

recorded, needs_review = [], []
for msg in call_tool("mcp:office:list_emails", {"folder": "inbox"})["messages"]:
    if "remittance" not in msg["subject"].lower():
        continue
    m = PAID.search(msg["body"])
    if not m:
        needs_review.append({"email": msg["id"], "why": "could not find an amount and invoice"})
        continue
    amount, invoice_id = float(m[1].replace(",", "")), m[2]

    try:
        payment = call_tool("mcp:office:record_payment", {"invoice_id": invoice_id, "amount": amount, "reference": msg["id"]})
    except ToolError as e:
        needs_review.append({"email": msg["id"], "why": str(e)})
        continue
    if not payment["success"]:
        needs_review.append({"email": msg["id"], "why": "payment was not accepted"})
        continue

    if payment["balance"] > 0:
        status = f"${payment['balance']:,.2f} remains outstanding."
    else:
        status = "The invoice is now paid in full."
    call_tool("mcp:office:send_email", {
        "to": msg["from"],
        "subject": f"Receipt for {invoice_id}",
        "body": f"Thank you. We received ${amount:,.2f} (payment {payment['payment_id']}). {status}",
    })
    call_tool("mcp:office:move_email", {"message_id": msg["id"], "folder": "billing"})
    recorded.append({"invoice": invoice_id, "amount": amount, "status": payment["invoice_status"]})

{"recorded": recorded, "needs_review": needs_review}
