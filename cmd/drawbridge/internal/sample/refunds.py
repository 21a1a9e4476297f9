from drawbridge import call_tool

orders = call_tool("mcp:shop:list_orders")["orders"]
late = [order for order in orders if order["days_late"] > 3]
print(f"{len(late)} of {len(orders)} orders arrived more than 3 days late")

for order in late:
    call_tool("mcp:shop:update_order", {"id": order["id"], "status": "compensated"})
    refund = call_tool(
        "mcp:shop:refund", {"order_id": order["id"], "cents": order["shipping_cents"]}
    )
    call_tool(
        "mcp:shop:send_email",
        {"to": order["email"], "body": f"Sorry for the delay. Your refund is {refund['id']}."},
    )
    print(f"order {order['id']}: refund {refund['id']} issued, customer told")

{"refunded_cents": sum(order["shipping_cents"] for order in late)}
