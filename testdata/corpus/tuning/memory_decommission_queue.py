# Task: We replaced legacy-queue with event-bus (Go 1.24, tier 1, owned by Platform). Point everything at the new
# service and remove the old one.

OLD, NEW = "legacy-queue", "event-bus"

graph = call_tool("mcp:memory:read_graph", {})
dependents = [r["from"] for r in graph["relations"] if r["to"] == OLD and r["relationType"] == "depends_on"]

call_tool("mcp:memory:create_entities", {"entities": [
    {"name": NEW, "entityType": "service", "observations": ["Runtime: Go 1.24", "Tier: 1", f"Replaces {OLD}"]},
]})
call_tool("mcp:memory:create_relations", {"relations": [
    {"from": "Platform Team", "to": NEW, "relationType": "owns"},
    *({"from": d, "to": NEW, "relationType": "depends_on"} for d in dependents),
]})

# Deleting the old service drops its relations, so confirm the new ones are in place first
check = call_tool("mcp:memory:open_nodes", {"names": [NEW, *dependents]})
repointed = {r["from"] for r in check["relations"] if r["to"] == NEW and r["relationType"] == "depends_on"}
missing = sorted(set(dependents) - repointed)
if missing:
    return {"error": f"Not deleting {OLD}: these were not repointed", "missing": missing}

deleted = call_tool("mcp:memory:delete_entities", {"entityNames": [OLD]})
return {"repointed": dependents, "old_service_deleted": deleted["success"]}
