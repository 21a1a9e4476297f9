# Task: Onboard Aspen Works (contact Joy Adler, joy@aspen.example): add the contact, invoice the $500 setup fee and
# 12 seats at $15 due 2025-04-16, book a kickoff with Hugo on 2025-03-26 at 14:00, open setup tickets for Ben,
# and announce it in #sales.

EMAIL = "joy@aspen.example"

contact = call_tool("mcp:office:create_contact", {
    "name": "Joy Adler", "email": EMAIL, "company": "Aspen Works", "tags": ["customer"],
})
print("contact:", contact)

invoice = call_tool("mcp:office:create_invoice", {
    "contact_id": contact["id"],
    "due_date": "2025-04-16",
    "lines": [
        {"description": "Setup fee", "quantity": 1, "unit_price": 500},
        {"description": "Seats", "quantity": 12, "unit_price": 15},
    ],
})
if invoice["total"] != 500 + 12 * 15:
    raise ValueError(f"Unexpected total {invoice['total']} on {invoice['id']}; left it as a draft")
call_tool("mcp:office:send_invoice", {"invoice_id": invoice["id"]})

kickoff = call_tool("mcp:office:create_event", {
    "title": "Aspen Works kickoff",
    "start": "2025-03-26T14:00:00",
    "end": "2025-03-26T15:00:00",
    "attendees": ["hugo@example.com", EMAIL],
})

tickets = [
    call_tool("mcp:office:create_ticket", {
        "subject": f"Aspen Works: {step}", "assignee": "ben", "requester": EMAIL, "tags": ["onboarding"],
    })
    for step in ("create the workspace", "set up SSO", "import their data")
]

call_tool("mcp:office:post_message", {
    "channel": "sales",
    "text": f"Welcome Aspen Works! {invoice['id']} (${invoice['total']:,.2f}) is out. Kickoff on 26 March: {kickoff['link']}",
})

{"contact": contact["id"], "invoice": invoice["id"], "kickoff": kickoff["id"], "tickets": tickets}
