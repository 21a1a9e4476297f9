# Task: "F. Aziz" is Farid Aziz and "gwen price" is Gwen Price. Merge the duplicates without losing anything.

DUPLICATES = {"F. Aziz": "Farid Aziz", "gwen price": "Gwen Price"}


def merge(dup, keep):
    graph = call_tool("mcp:memory:read_graph", {})
    by_name = {e["name"]: e for e in graph["entities"]}
    if dup not in by_name or keep not in by_name:
        return {"skipped": "entity not found"}

    extra = [o for o in by_name[dup]["observations"] if o not in by_name[keep]["observations"]]
    if extra:
        call_tool("mcp:memory:add_observations", {"observations": [{"entityName": keep, "contents": extra}]})

    swap = lambda n: keep if n == dup else n
    moved = [
        {"from": swap(r["from"]), "to": swap(r["to"]), "relationType": r["relationType"]}
        for r in graph["relations"]
        if dup in (r["from"], r["to"])
    ]
    if moved:
        call_tool("mcp:memory:create_relations", {"relations": moved})

    res = call_tool("mcp:memory:delete_entities", {"entityNames": [dup]})
    if not res.get("success"):
        raise RuntimeError(f"Could not delete {dup}: {res.get('message')}")
    return {"into": keep, "observations_copied": len(extra), "relations_moved": len(moved)}


{dup: merge(dup, keep) for dup, keep in DUPLICATES.items()}
