import random
import time
import uuid

print(call_tool("mcp:m:echo", {"id": 9007199254740993, "at": time.time(), "n": random.random()}))
ticket = call_tool("mcp:m:create", {"key": uuid.uuid4()})
if ticket["id"]:
    sent = call_tool("mcp:m:send", {"to": ticket["url"]})
    call_tool("mcp:m:send", {"to": f"after {sent['id']}", "at": time.time(), "key": uuid.uuid4()})
