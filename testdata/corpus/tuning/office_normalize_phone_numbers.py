# Task: Put all the contacts' phone numbers in E.164 format. They're all US numbers.

import re


def e164(phone: str) -> str | None:
    digits = re.sub(r"\D", "", phone)
    if len(digits) == 10:
        return f"+1{digits}"
    if len(digits) == 11 and digits.startswith("1"):
        return f"+{digits}"
    return None


stats = {"updated": 0, "already_fine": 0, "no_phone": 0, "unparseable": [], "failed": []}

for contact in call_tool("mcp:office:search_contacts", {}):
    if not contact.get("phone"):
        stats["no_phone"] += 1
        continue
    fixed = e164(contact["phone"])
    if fixed is None:
        stats["unparseable"].append(contact["name"])
    elif fixed == contact["phone"]:
        stats["already_fine"] += 1
    else:
        try:
            call_tool("mcp:office:update_contact", {"contact_id": contact["id"], "phone": fixed})
            stats["updated"] += 1
        except ToolError as e:
            stats["failed"].append(f"{contact['name']}: {e}")

stats
