# Task: Give every customer without an account manager to whoever on the Growth Team has the fewest accounts.

from collections import Counter

graph = call_tool("mcp:memory:read_graph")
relations = graph["relations"]

growth = sorted(r["from"] for r in relations if r["relationType"] == "member_of" and r["to"] == "Growth Team")
managed = {r["to"]: r["from"] for r in relations if r["relationType"] == "manages_account"}
load = Counter(managed.values())

assigned = {}
for customer in (e["name"] for e in graph["entities"] if e["entityType"] == "customer"):
    if customer in managed:
        continue
    manager = min(growth, key=lambda person: load[person])
    res = call_tool("mcp:memory:create_relations", {
        "relations": [{"from": manager, "to": customer, "relationType": "manages_account"}],
    })
    if res["relations"]:
        load[manager] += 1
        assigned[customer] = manager
    else:
        print(f"{manager} -> {customer} already existed")

{"assigned": assigned, "accounts_per_manager": dict(load)}
