# Task: Merge contacts that have the same email address (ignoring case). Keep the oldest, with the tags and details of both.

by_email = {}
for contact in call_tool("mcp:office:search_contacts", {}):
    by_email.setdefault(contact["email"].strip().lower(), []).append(contact)

merged, skipped = [], []
for email, group in by_email.items():
    if len(group) < 2:
        continue
    keep, *dupes = sorted(group, key=lambda c: c["id"])

    changes = {"tags": sorted({tag for c in group for tag in c["tags"]})}
    for field in ("phone", "company"):
        if not keep[field]:
            value = next((d[field] for d in dupes if d[field]), None)
            if value:
                changes[field] = value

    res = call_tool("mcp:office:update_contact", {"contact_id": keep["id"], **changes})
    if isinstance(res, dict) and res.get("success") is False:
        skipped.append({"email": email, "why": "update failed"})
        continue

    for dupe in dupes:
        try:
            call_tool("mcp:office:delete_contact", {"contact_id": dupe["id"]})
            merged.append({"kept": keep["id"], "removed": dupe["id"], "email": email})
        except ToolError as e:
            skipped.append({"email": email, "why": str(e)})

{"merged": merged, "skipped": skipped, "contacts_now": len(call_tool("mcp:office:search_contacts", {}))}
