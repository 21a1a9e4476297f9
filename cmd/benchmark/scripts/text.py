import re

lines = [
    f"2026-01-{i % 28 + 1:02} user{i % 911}@shop.example paid {i * 37 % 5000}" for i in range(60000)
]
entry = re.compile(r"(\d+)-(\d+)-(\d+) (\w+)@[\w.]+ paid (\d+)")
answer = sum(int(match[5]) for match in entry.finditer("\n".join(lines)))
answer += len({word.upper() for line in lines for word in line.split()})
