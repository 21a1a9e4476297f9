# Task: Store each team's headcount and office spread on the team, replacing any older figures.

from collections import Counter


class Graph:
    def __init__(self):
        data = call_tool("mcp:memory:read_graph", {})
        self.entities = {e["name"]: e for e in data["entities"]}
        self.relations = data["relations"]

    def members(self, team):
        return [
            self.entities[r["from"]]
            for r in self.relations
            if r["relationType"] == "member_of" and r["to"] == team and r["from"] in self.entities
        ]

    def set_facts(self, name, facts):
        stale = [o for o in self.entities[name]["observations"] if o.split(":")[0] in facts]
        if stale:
            call_tool("mcp:memory:delete_observations", {"deletions": [{"entityName": name, "observations": stale}]})
        contents = [f"{key}: {value}" for key, value in facts.items()]
        res = call_tool("mcp:memory:add_observations", {"observations": [{"entityName": name, "contents": contents}]})
        return res["results"][0]["addedObservations"]


graph = Graph()
recorded = {}
for name, entity in graph.entities.items():
    if entity["entityType"] != "team":
        continue
    people = graph.members(name)
    offices = Counter(o.removeprefix("Office: ") for p in people for o in p["observations"] if o.startswith("Office: "))
    recorded[name] = graph.set_facts(name, {
        "Headcount": len(people),
        "Offices": ", ".join(f"{city} {n}" for city, n in sorted(offices.items())),
    })

recorded
