# Task: Generate a page per tag under blog/tags/ listing the published posts with that tag, newest first.

from collections import defaultdict
from dataclasses import dataclass


@dataclass
class Post:
    file: str
    title: str
    date: str
    status: str
    tags: list[str]


def load_post(name: str) -> Post:
    text = call_tool("mcp:files:read_text_file", {"path": f"blog/{name}"})["content"]
    _, front, _ = text.split("---", 2)
    meta = dict(line.split(": ", 1) for line in front.strip().splitlines())
    tags = [t.strip() for t in meta.get("tags", "").split(",") if t.strip()]
    return Post(name, meta["title"], meta["date"], meta["status"], tags)


entries = call_tool("mcp:files:list_directory", {"path": "blog"})["content"].splitlines()
posts = [load_post(e.split(" ", 1)[1]) for e in entries if e.endswith(".md")]

by_tag: dict[str, list[Post]] = defaultdict(list)
for post in sorted(posts, key=lambda p: p.date, reverse=True):
    if post.status == "published":
        for tag in post.tags:
            by_tag[tag].append(post)

call_tool("mcp:files:create_directory", {"path": "blog/tags"})
for tag, tagged in sorted(by_tag.items()):
    lines = [f"# Posts tagged {tag}", ""] + [f"- [{p.title}](../{p.file}) ({p.date})" for p in tagged]
    call_tool("mcp:files:write_file", {"path": f"blog/tags/{tag}.md", "content": "\n".join(lines) + "\n"})

{tag: len(tagged) for tag, tagged in by_tag.items()}
