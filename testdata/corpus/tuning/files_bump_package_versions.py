# Task: Bump the minor version of every package in packages/, update the internal dependencies to match,
# and start a CHANGELOG.md for each.

import json

tree = json.loads(call_tool("mcp:files:directory_tree", {"path": "packages"})["content"])
dirs = sorted(node["name"] for node in tree if node["type"] == "directory")

manifests = {
    d: json.loads(call_tool("mcp:files:read_text_file", {"path": f"packages/{d}/package.json"})["content"])
    for d in dirs
}


def bump_minor(version):
    major, minor, _ = map(int, version.split("."))
    return f"{major}.{minor + 1}.0"


new_versions = {m["name"]: bump_minor(m["version"]) for m in manifests.values()}

for d, manifest in manifests.items():
    old = manifest["version"]
    manifest["version"] = new_versions[manifest["name"]]
    notes = ["- Minor version bump"]
    for dep in manifest.get("dependencies", {}):
        if dep in new_versions:
            manifest["dependencies"][dep] = "^" + new_versions[dep]
            notes.append(f"- Update {dep} to {new_versions[dep]}")

    call_tool("mcp:files:write_file", {
        "path": f"packages/{d}/package.json",
        "content": json.dumps(manifest, indent=2) + "\n",
    })
    call_tool("mcp:files:write_file", {
        "path": f"packages/{d}/CHANGELOG.md",
        "content": f"# Changelog\n\n## {manifest['version']}\n\n" + "\n".join(notes) + "\n",
    })
    print(f"{manifest['name']}: {old} -> {manifest['version']}")

new_versions
