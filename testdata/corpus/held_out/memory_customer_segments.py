# Task: Segment customers by ARR (strategic >= 40k, core >= 10k, otherwise self-serve) and record it in the graph.

from enum import Enum


class Segment(Enum):
    STRATEGIC = "Strategic"
    CORE = "Core"
    SELF_SERVE = "Self-serve"


def segment_for(arr: int) -> Segment:
    if arr >= 40_000:
        return Segment.STRATEGIC
    if arr >= 10_000:
        return Segment.CORE
    return Segment.SELF_SERVE


members = {s: {} for s in Segment}
for entity in call_tool("mcp:memory:search_nodes", {"query": "ARR:"})["entities"]:
    arr = next(int(o.split(":")[1]) for o in entity["observations"] if o.startswith("ARR:"))
    members[segment_for(arr)][entity["name"]] = arr

created = call_tool("mcp:memory:create_entities", {"entities": [
    {"name": f"{s.value} segment", "entityType": "segment", "observations": [f"Total ARR: {sum(m.values())}"]}
    for s, m in members.items()
]})
linked = call_tool("mcp:memory:create_relations", {"relations": [
    {"from": customer, "to": f"{s.value} segment", "relationType": "belongs_to"}
    for s, m in members.items()
    for customer in m
]})

{
    "segments_created": len(created["entities"]),
    "customers_linked": len(linked["relations"]),
    "segments": {s.value: list(m) for s, m in members.items()},
}
