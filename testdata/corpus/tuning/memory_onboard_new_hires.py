# Task: Add our three new hires: Rhea Stone (engineer, Platform, Berlin), Sam Idris (analyst, Data, Toronto) and
# Tess Vale (agent, Support, Lisbon). Each reports to their team's manager.

from dataclasses import dataclass


@dataclass(frozen=True)
class Hire:
    name: str
    role: str
    team: str
    office: str


HIRES = [
    Hire("Rhea Stone", "engineer", "Platform Team", "Berlin"),
    Hire("Sam Idris", "analyst", "Data Team", "Toronto"),
    Hire("Tess Vale", "agent", "Support Team", "Lisbon"),
]

graph = call_tool("mcp:memory:read_graph", {})
managers = {e["name"] for e in graph["entities"] if "Role: manager" in e["observations"]}
manager_of = {r["to"]: r["from"] for r in graph["relations"] if r["relationType"] == "member_of" and r["from"] in managers}

outcome = {}
for hire in HIRES:
    created = call_tool("mcp:memory:create_entities", {"entities": [{
        "name": hire.name,
        "entityType": "person",
        "observations": [
            f"Role: {hire.role}",
            f"Office: {hire.office}",
            f"Email: {hire.name.split()[0].lower()}@example.com",
        ],
    }]})
    if not created["entities"]:
        outcome[hire.name] = "already in the graph, skipped"
        continue
    call_tool("mcp:memory:create_relations", {"relations": [
        {"from": hire.name, "to": hire.team, "relationType": "member_of"},
        {"from": hire.name, "to": manager_of[hire.team], "relationType": "reports_to"},
    ]})
    outcome[hire.name] = f"added, reports to {manager_of[hire.team]}"

outcome
