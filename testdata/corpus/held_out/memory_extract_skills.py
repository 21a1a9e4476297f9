# Task: Skills are stored as text on each person. Make them proper entities with has_skill relations and drop the text.

people = call_tool("mcp:memory:search_nodes", {"query": "Skills:"})["entities"]

skills, relations, deletions = set(), [], []
for person in people:
    for obs in person["observations"]:
        if obs.startswith("Skills:"):
            for skill in (s.strip() for s in obs.split(":", 1)[1].split(",")):
                skills.add(skill)
                relations.append({"from": person["name"], "to": skill, "relationType": "has_skill"})
            deletions.append({"entityName": person["name"], "observations": [obs]})

new_skills = call_tool("mcp:memory:create_entities", {
    "entities": [{"name": s, "entityType": "skill", "observations": []} for s in sorted(skills)],
})["entities"]
print(f"Created {len(new_skills)} skill entities")

new_relations = call_tool("mcp:memory:create_relations", {"relations": relations})["relations"]
print(f"Created {len(new_relations)} relations")
assert len(new_relations) == len(relations), "some relations were not created; keeping the text observations"

call_tool("mcp:memory:delete_observations", {"deletions": deletions})

{"skills": sorted(skills), "people_migrated": len(deletions)}
