# Task: Split data/sales.csv into one CSV per month in data/monthly/ and tell me each month's revenue.

from collections import defaultdict
from decimal import Decimal


def main():
    header, *rows = call_tool("mcp:files:read_text_file", {"path": "data/sales.csv"})["content"].strip().splitlines()
    amount_col = header.split(",").index("amount")

    months = defaultdict(list)
    for row in rows:
        months[row[:7]].append(row)

    call_tool("mcp:files:create_directory", {"path": "data/monthly"})

    summary = []
    for month in sorted(months):
        path = f"data/monthly/sales-{month}.csv"
        res = call_tool("mcp:files:write_file", {"path": path, "content": "\n".join([header, *months[month]]) + "\n"})
        revenue = sum(Decimal(r.split(",")[amount_col]) for r in months[month])
        summary.append({"month": month, "rows": len(months[month]), "revenue": str(revenue), "status": res["content"]})

    assert sum(s["rows"] for s in summary) == len(rows)
    return summary


main()
