# Task: INC-3 and INC-4 are fixed. Mark them resolved, and create a postmortem for each, owned by the team that owns
# the affected service (Platform if nobody does).

from datetime import datetime, timezone

INCIDENTS = ["INC-3", "INC-4"]

relations = call_tool("mcp:memory:read_graph", {})["relations"]


def related(kind, *, source=None, target=None):
    for r in relations:
        if r["relationType"] == kind:
            if r["from"] == source:
                return r["to"]
            if r["to"] == target:
                return r["from"]


now = datetime.now(timezone.utc).isoformat(timespec="seconds")
for inc in INCIDENTS:
    service = related("affected", source=inc)
    team = related("owns", target=service) or "Platform Team"
    postmortem = f"{inc} postmortem"

    call_tool("mcp:memory:delete_observations", {"deletions": [{"entityName": inc, "observations": ["Status: open"]}]})
    call_tool("mcp:memory:add_observations", {
        "observations": [{"entityName": inc, "contents": ["Status: resolved", f"Resolved at: {now}"]}],
    })
    call_tool("mcp:memory:create_entities", {
        "entities": [{"name": postmortem, "entityType": "doc", "observations": ["Status: draft", f"Service: {service}"]}],
    })
    call_tool("mcp:memory:create_relations", {"relations": [
        {"from": postmortem, "to": inc, "relationType": "reviews"},
        {"from": team, "to": postmortem, "relationType": "owns"},
    ]})

call_tool("mcp:memory:open_nodes", {"names": INCIDENTS + [f"{i} postmortem" for i in INCIDENTS]})
