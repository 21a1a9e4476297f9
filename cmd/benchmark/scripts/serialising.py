import json

rows = [{"id": i, "name": f"item {i}", "tags": ["a", "b"], "price": i / 8} for i in range(15000)]
answer = sum(len(json.loads(json.dumps(rows))) for _ in range(3))
