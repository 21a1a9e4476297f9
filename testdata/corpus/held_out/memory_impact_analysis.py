# Task: For each service, record which other services would be affected (directly or not) if it went down.
# Mark it critical if there are three or more.

from collections import defaultdict, deque

graph = call_tool("mcp:memory:read_graph", {})
services = [e["name"] for e in graph["entities"] if e["entityType"] == "service"]

used_by = defaultdict(list)
for r in graph["relations"]:
    if r["relationType"] == "depends_on":
        used_by[r["to"]].append(r["from"])


def affected_by(service):
    seen, queue = set(), deque([service])
    while queue:
        for dependent in used_by[queue.popleft()]:
            if dependent not in seen:
                seen.add(dependent)
                queue.append(dependent)
    return sorted(seen)


impact = {s: affected_by(s) for s in services}
for service, affected in impact.items():
    if not affected:
        continue
    contents = [f"Outage affects: {', '.join(affected)}"]
    if len(affected) >= 3:
        contents.append("Critical dependency")
    call_tool("mcp:memory:add_observations", {"observations": [{"entityName": service, "contents": contents}]})

sorted(((s, len(a)) for s, a in impact.items() if a), key=lambda pair: -pair[1])
