# Task: We shouldn't be storing phone numbers. Remove every observation that has one and leave a note that it was removed.

import logging
import re

logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
log = logging.getLogger("scrub")

PHONE = re.compile(r"\b\d{3}[-. ]\d{3}[-. ]\d{4}\b")

scrubbed, failed = [], []
for entity in call_tool("mcp:memory:read_graph", {})["entities"]:
    hits = [o for o in entity["observations"] if PHONE.search(o)]
    if not hits:
        continue
    name = entity["name"]
    res = call_tool("mcp:memory:delete_observations", {"deletions": [{"entityName": name, "observations": hits}]})
    if not res["success"]:
        log.error("%s: %s", name, res["message"])
        failed.append(name)
        continue
    call_tool("mcp:memory:add_observations", {
        "observations": [{"entityName": name, "contents": ["Phone number removed for privacy"]}],
    })
    log.info("%s: removed %d observation(s)", name, len(hits))
    scrubbed.append(name)

{"scrubbed": scrubbed, "failed": failed}
