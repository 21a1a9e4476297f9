orders = [{"id": i, "customer": i * 7919 % 997, "cents": i * 104729 % 50000} for i in range(120000)]
totals: dict[int, int] = {}
for order in orders:
    totals[order["customer"]] = totals.get(order["customer"], 0) + order["cents"]
largest = sorted(orders, key=lambda order: (order["cents"], order["id"]))[-1]
answer = max(totals.values()) + largest["id"]
