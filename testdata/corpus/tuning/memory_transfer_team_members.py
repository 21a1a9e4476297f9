# Task: Gwen Price is moving to the Data Team and Leo Marin to the Platform Team. Update their teams and managers.

MOVES = {"Gwen Price": "Data Team", "Leo Marin": "Platform Team"}
ORG_LINKS = ("member_of", "reports_to")

graph = call_tool("mcp:memory:read_graph", {})
is_manager = {e["name"] for e in graph["entities"] if "Role: manager" in e["observations"]}

to_delete, to_create = [], []
for person, team in MOVES.items():
    boss = next(r["from"] for r in graph["relations"]
                if r["to"] == team and r["relationType"] == "member_of" and r["from"] in is_manager)
    to_delete += [r for r in graph["relations"] if r["from"] == person and r["relationType"] in ORG_LINKS]
    to_create += [
        {"from": person, "to": team, "relationType": "member_of"},
        {"from": person, "to": boss, "relationType": "reports_to"},
    ]

print(call_tool("mcp:memory:delete_relations", {"relations": to_delete}))
print(call_tool("mcp:memory:create_relations", {"relations": to_create}))

after = call_tool("mcp:memory:read_graph", {})["relations"]
{p: {r["relationType"]: r["to"] for r in after if r["from"] == p and r["relationType"] in ORG_LINKS} for p in MOVES}
