# Task: Create and send the March retainer invoices, due 2025-03-31, for the same amounts as February's.

results = []
for contact in call_tool("mcp:office:search_contacts", {"query": "retainer"}):
    invoices = call_tool("mcp:office:list_invoices", {"contact_id": contact["id"]})["invoices"]
    by_description = {line["description"]: line for inv in invoices for line in inv["lines"]}

    if "Retainer, March" in by_description:
        results.append({"company": contact["company"], "skipped": "already invoiced"})
        continue
    february = by_description.get("Retainer, February")
    if february is None:
        results.append({"company": contact["company"], "skipped": "no February retainer"})
        continue

    invoice = call_tool("mcp:office:create_invoice", {
        "contact_id": contact["id"],
        "due_date": "2025-03-31",
        "lines": [{**february, "description": "Retainer, March"}],
    })
    confirmation = call_tool("mcp:office:send_invoice", {"invoice_id": invoice["id"]})
    print(confirmation)
    results.append({"company": contact["company"], "invoice": invoice["id"], "total": invoice["total"]})

{"invoices": results, "total_billed": sum(r.get("total", 0) for r in results)}
