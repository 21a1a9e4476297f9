# Task: Export a Markdown page per team from the knowledge graph into teams/, and note on each team where its page is.

graph = call_tool("mcp:memory:read_graph", {})
entities = {e["name"]: e for e in graph["entities"]}


def fact(name, key):
    prefix = key + ": "
    return next((o[len(prefix):] for o in entities[name]["observations"] if o.startswith(prefix)), "unknown")


call_tool("mcp:files:create_directory", {"path": "teams"})

pages = {}
for team in sorted(n for n, e in entities.items() if e["entityType"] == "team"):
    people = [r["from"] for r in graph["relations"]
              if r["to"] == team and r["relationType"] == "member_of" and r["from"] in entities]
    services = [r["to"] for r in graph["relations"] if r["from"] == team and r["relationType"] == "owns"]

    lines = [f"# {team}", "", "## People", ""]
    lines += [f"- {p} ({fact(p, 'Role')}, {fact(p, 'Office')})" for p in people]
    if services:
        lines += ["", "## Services", ""] + [f"- {s}" for s in services]

    path = f"teams/{team.split()[0].lower()}.md"
    call_tool("mcp:files:write_file", {"path": path, "content": "\n".join(lines) + "\n"})
    pages[team] = path

call_tool("mcp:memory:add_observations", {
    "observations": [{"entityName": team, "contents": [f"Page: {path}"]} for team, path in pages.items()],
})
pages
