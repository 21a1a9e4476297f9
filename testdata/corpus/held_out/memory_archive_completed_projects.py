# Task: Archive the completed projects: mark them archived and change "works_on" to "worked_on" for their people.

from datetime import date

graph = call_tool("mcp:memory:read_graph", {})
done = [e["name"] for e in graph["entities"] if e["entityType"] == "project" and "Status: completed" in e["observations"]]

summary = {}
for project in done:
    call_tool("mcp:memory:add_observations", {"observations": [
        {"entityName": project, "contents": ["Status: archived", f"Archived on: {date.today().isoformat()}"]},
    ]})
    call_tool("mcp:memory:delete_observations", {"deletions": [
        {"entityName": project, "observations": ["Status: completed"]},
    ]})

    staff = [r for r in graph["relations"] if r["to"] == project and r["relationType"] == "works_on"]
    if staff:
        call_tool("mcp:memory:create_relations", {"relations": [{**r, "relationType": "worked_on"} for r in staff]})
        call_tool("mcp:memory:delete_relations", {"relations": staff})
    summary[project] = [r["from"] for r in staff]

summary
