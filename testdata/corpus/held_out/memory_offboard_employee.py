# Task: Jon Weller is leaving. Hand the projects he leads to his manager, remove his other links, and mark him as
# a former employee.

PERSON = "Jon Weller"

graph = call_tool("mcp:memory:read_graph", {})
his = [r for r in graph["relations"] if r["from"] == PERSON]
manager = next((r["to"] for r in his if r["relationType"] == "reports_to"), None)
if manager is None:
    raise ValueError(f"{PERSON} has no manager in the graph")

log = []
for r in his:
    if r["relationType"] == "leads":
        call_tool("mcp:memory:create_relations", {"relations": [{"from": manager, "to": r["to"], "relationType": "leads"}]})
        call_tool("mcp:memory:add_observations", {"observations": [
            {"entityName": r["to"], "contents": [f"Lead changed from {PERSON} to {manager}"]},
        ]})
        log.append(f"{r['to']} handed to {manager}")

res = call_tool("mcp:memory:delete_relations", {"relations": his})
log.append(f"{res['message']} ({len(his)})")

call_tool("mcp:memory:add_observations", {"observations": [{"entityName": PERSON, "contents": ["Status: former employee"]}]})
log.append("Marked as a former employee")

print("\n".join(log))
