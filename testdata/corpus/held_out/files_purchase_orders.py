# Task: For products at or below their reorder level, write one purchase order per supplier in orders/.
# Order enough to reach twice the reorder level.

import csv
import json
import uuid
from datetime import datetime, timezone
from itertools import groupby

text = call_tool("mcp:files:read_text_file", {"path": "data/products.csv"})["content"]
low = [p for p in csv.DictReader(text.splitlines()) if int(p["stock"]) <= int(p["reorder_at"])]
if not low:
    return "Nothing needs reordering."

call_tool("mcp:files:create_directory", {"path": "orders"})

orders = []
low.sort(key=lambda p: p["supplier"])
for supplier, products in groupby(low, key=lambda p: p["supplier"]):
    items = [
        {"sku": p["sku"], "name": p["name"], "quantity": 2 * int(p["reorder_at"]) - int(p["stock"])}
        for p in products
    ]
    order = {
        "id": str(uuid.uuid4()),
        "created_at": datetime.now(timezone.utc).isoformat(),
        "supplier": supplier,
        "items": items,
    }
    path = f"orders/{supplier.lower()}.json"
    call_tool("mcp:files:write_file", {"path": path, "content": json.dumps(order, indent=2)})
    orders.append({"file": path, "units": sum(i["quantity"] for i in items)})

return orders
