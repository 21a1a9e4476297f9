# Task: All the Python 3.9 services are on Python 3.12 now. Update the graph.

import time

OLD, NEW = "Runtime: Python 3.9", "Runtime: Python 3.12"


def with_retry(tool, args, attempts=3):
    for attempt in range(1, attempts + 1):
        try:
            return call_tool(tool, args)
        except RateLimited:
            if attempt == attempts:
                raise
            time.sleep(2 ** attempt)


hits = with_retry("mcp:memory:search_nodes", {"query": "Python 3.9"})["entities"]
services = [e["name"] for e in hits if e["entityType"] == "service" and OLD in e["observations"]]

for name in services:
    with_retry("mcp:memory:add_observations", {"observations": [{"entityName": name, "contents": [NEW]}]})
    with_retry("mcp:memory:delete_observations", {"deletions": [{"entityName": name, "observations": [OLD]}]})

left = [e["name"] for e in with_retry("mcp:memory:search_nodes", {"query": OLD})["entities"]]
{"upgraded": services, "still_on_3_9": left}
