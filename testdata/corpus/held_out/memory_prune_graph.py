# Task: Tidy the graph: remove TEMP observations, relations that point at missing entities, and notes that end up empty.

graph = call_tool("mcp:memory:read_graph", {})
before = {"entities": len(graph["entities"]), "relations": len(graph["relations"])}

temp = [
    {"entityName": e["name"], "observations": obs}
    for e in graph["entities"]
    if (obs := [o for o in e["observations"] if o.startswith("TEMP")])
]
if temp:
    call_tool("mcp:memory:delete_observations", {"deletions": temp})

names = {e["name"] for e in graph["entities"]}
dangling = [r for r in graph["relations"] if r["from"] not in names or r["to"] not in names]
if dangling:
    call_tool("mcp:memory:delete_relations", {"relations": dangling})

# Re-read: some notes only became empty just now
graph = call_tool("mcp:memory:read_graph", {})
empty = [e["name"] for e in graph["entities"] if e["entityType"] == "note" and not e["observations"]]
if empty:
    call_tool("mcp:memory:delete_entities", {"entityNames": empty})

graph = call_tool("mcp:memory:read_graph", {})
{
    "temp_observations_removed": sum(len(t["observations"]) for t in temp),
    "dangling_relations_removed": dangling,
    "empty_notes_removed": empty,
    "before": before,
    "after": {"entities": len(graph["entities"]), "relations": len(graph["relations"])},
}
