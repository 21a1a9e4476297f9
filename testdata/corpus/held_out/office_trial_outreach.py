# Task: Email each trial contact an offer to extend their trial, unless we've already done it. Tag them so that
# nobody is emailed twice.

from dataclasses import asdict, dataclass
from string import Template

TAG = "extension-offered"
BODY = Template("""Hi $first,

How is the trial going at $company? If you need more time, reply and we'll add 14 days.

Hugo""")


@dataclass
class Outcome:
    email: str
    status: str
    detail: str = ""


def reach_out(contact) -> Outcome:
    if TAG in contact["tags"]:
        return Outcome(contact["email"], "skipped", "already offered")
    try:
        sent = call_tool("mcp:office:send_email", {
            "to": contact["email"],
            "subject": "Need more time with your trial?",
            "body": BODY.substitute(first=contact["name"].split()[0], company=contact["company"]),
        })
    except ToolError as e:
        return Outcome(contact["email"], "failed", str(e))
    call_tool("mcp:office:update_contact", {"contact_id": contact["id"], "tags": contact["tags"] + [TAG]})
    return Outcome(contact["email"], "sent", str(sent))


trials = [c for c in call_tool("mcp:office:search_contacts", {"query": "trial"}) if "trial" in c["tags"]]
[asdict(reach_out(c)) for c in trials]
