# Task: Rename Project Beacon to Project Lighthouse, keeping all its observations and relations.

OLD, NEW = "Project Beacon", "Project Lighthouse"

graph = call_tool("mcp:memory:read_graph", {})
old = next(e for e in graph["entities"] if e["name"] == OLD)
links = [r for r in graph["relations"] if OLD in (r["from"], r["to"])]

# There is no rename tool, so copy the entity and then delete the original
created = call_tool("mcp:memory:create_entities", {"entities": [{
    "name": NEW,
    "entityType": old["entityType"],
    "observations": old["observations"] + [f"Formerly called {OLD}"],
}]})
if [e["name"] for e in created["entities"]] != [NEW]:
    raise RuntimeError(f"{NEW} already exists; not renaming")

copied = call_tool("mcp:memory:create_relations", {"relations": [
    {key: NEW if key != "relationType" and value == OLD else value for key, value in r.items()} for r in links
]})
call_tool("mcp:memory:delete_entities", {"entityNames": [OLD]})

final = call_tool("mcp:memory:open_nodes", {"names": [OLD, NEW]})
{"entities": [e["name"] for e in final["entities"]], "relations_copied": f"{len(copied['relations'])}/{len(links)}"}
