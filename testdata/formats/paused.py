import random
import time
import uuid

print(call_tool("mcp:m:echo", {"id": 9007199254740993, "at": time.time(), "n": random.random()}))
ticket = call_tool("mcp:m:create", {"key": uuid.uuid4()})
sent = call_tool("mcp:m:send", {"to": ticket["url"], "n": ticket["id"] + 1})
if sent["id"] and call_tool("mcp:m:echo", {"read": "ahead"}):
    to = f"after {sent['id']:03d}"
    call_tool("mcp:m:send", {"to": to, "at": time.time(), "key": uuid.uuid4()})
