# Task: Relation types are inconsistent ("worksOn", "works on", ...). Make them all snake_case.

import re


def snake(s):
    s = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", s)
    return re.sub(r"[\s_-]+", "_", s).lower()


def bad_relations():
    return [r for r in call_tool("mcp:memory:read_graph", {})["relations"] if r["relationType"] != snake(r["relationType"])]


bad = bad_relations()
print(f"{len(bad)} relations need fixing")

if bad:
    # Add the replacements first so that nothing is lost if a step fails
    call_tool("mcp:memory:create_relations", {"relations": [{**r, "relationType": snake(r["relationType"])} for r in bad]})
    call_tool("mcp:memory:delete_relations", {"relations": bad})

{"fixed": [f"{r['from']} -[{r['relationType']}]-> {r['to']}" for r in bad], "remaining": len(bad_relations())}
