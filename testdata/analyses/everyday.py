"""Everyday analyses, which must print the same in the sandbox as on native pandas.

A test runs what comes before the first "# %%" line, and then one of the parts.
"""

import io
import json
import sqlite3

import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import yaml
from dateutil import parser, rrule

pd.set_option("display.width", 200, "display.max_columns", 30, "display.max_rows", 100)
rng = np.random.default_rng(7)
N = 5000
orders = pd.DataFrame(
    {
        "id": np.arange(N),
        "customer": rng.integers(0, 300, N),
        "region": rng.choice(["north", "south", "east", "west"], N),
        "cents": rng.integers(100, 900_000_000, N),
        "weight": rng.normal(10, 3, N).round(3),
        "at": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 365 * 86400, N), "s"),
    }
)
orders.loc[orders.id % 17 == 0, "weight"] = np.nan
customers = pd.DataFrame(
    {
        "customer": range(280),
        "name": [f"  Zoë Müller-{i} " if i % 3 else f"shop {i} GmbH" for i in range(280)],
        "email": [f"User{i}@Mail{i % 4}.example" if i % 11 else None for i in range(280)],
    }
)

# %% group
print(orders.groupby("region").agg(n=("id", "size"), sum=("cents", "sum"), w=("weight", "mean")))
print(orders.groupby(["region", orders["at"].dt.quarter]).cents.agg(["median", "std", "max"]))

# %% transform and rank
orders["share"] = orders.cents / orders.groupby("customer").cents.transform("sum")
orders["rank"] = orders.groupby("region").cents.rank(ascending=False, method="dense")
print(orders[orders["rank"] <= 2].sort_values(["region", "rank"]))

# %% join
joined = orders.merge(customers, on="customer", how="outer", indicator=True)
print(joined["_merge"].value_counts(), joined.nlargest(5, "cents"), joined.dtypes)

# %% join on the nearest time
rates = pd.DataFrame({"at": pd.date_range("2026-01-01", periods=12, freq="MS"), "rate": range(12)})
rates["at"] = rates["at"].astype(orders["at"].dtype)
print(pd.merge_asof(orders.sort_values("at"), rates, on="at").groupby("rate").size())

# %% pivot
orders["month"] = orders["at"].dt.month_name()
print(orders.pivot_table("cents", index="month", columns="region", aggfunc="sum", margins=True))
print(pd.crosstab(orders.region, orders.weight > 10, normalize="index").round(4))

# %% melt and stack
wide = orders.groupby(["region", orders["at"].dt.quarter]).size().unstack()
print(wide, wide.reset_index().melt("region", var_name="quarter").tail(), wide.stack().idxmax())

# %% resample
daily = orders.set_index("at").sort_index()
print(daily.cents.resample("ME").sum().pct_change().round(5))
print(daily.weight.resample("W").ohlc().head())

# %% windows
daily = orders.set_index("at").sort_index().weight
print(daily.rolling("7D").median().tail(), daily.ewm(span=20).mean().tail())
print(daily.rolling(50, min_periods=5).max().describe(), daily.expanding().std().tail(2))

# %% time zones
local = orders["at"].dt.tz_localize("UTC").dt.tz_convert("America/New_York")
print(local.dt.hour.value_counts().sort_index().head(), local.max(), local.dtype)
print(pd.date_range("2026-03-29", periods=4, freq="h", tz="Europe/Berlin"))
print(pd.Timestamp("2050-07-01 12:00", tz="Australia/Sydney").tz_convert("Asia/Kolkata"))

# %% dates
print(pd.to_datetime(["31/01/2026", "nonsense", "01/02/2026"], dayfirst=True, errors="coerce"))
print(pd.Timestamp("2026-12-24") + pd.offsets.BDay(3), pd.Period("2026Q3").end_time)
print(orders["at"].dt.strftime("%G-W%V %a").head(), (orders["at"].max() - orders["at"]).mean())
print(list(rrule.rrule(rrule.MONTHLY, count=2, dtstart=parser.parse("Jan 31 2040 5pm"))))

# %% strings
print(customers.name.str.strip().str.title().str.normalize("NFKD").str.len().sum())
print(customers.email.str.lower().str.extract(r"(?P<user>\w+)@(?P<host>.+)").host.value_counts())
print(customers.name.str.split().explode().str.contains("ü", na=False).mean())

# %% missing values and duplicates
print(orders.isna().sum(), orders.weight.interpolate().head(20), orders.weight.ffill().tail())
print(orders.drop_duplicates("customer", keep="last").shape, customers.convert_dtypes().dtypes)

# %% bins and categories
sizes = pd.cut(orders.weight, [0, 8, 12, np.inf], labels=["small", "medium", "large"])
print(sizes.value_counts(dropna=False), pd.qcut(orders.cents, 4).value_counts().sort_index())
print(pd.get_dummies(orders.region).sum())

# %% statistics
print(orders.describe(), orders[["cents", "weight", "customer"]].corr().round(8))
print(orders.weight.quantile([0.05, 0.95]), round(orders.weight.skew(), 8))
print(orders.query("region == 'east' and weight > 17").sample(3, random_state=1))

# %% integers of 64 bits
cents = np.array([2_000_000_000] * 3)
print(cents.sum(), cents.dtype, np.arange(100_000).sum(), np.arange(1, 21).prod())
print(np.full(3, 2**30, np.int32).sum(), np.int_, np.intp, np.uint, cents.argsort().dtype)
print(
    orders.cents.cumsum().iloc[-1],
    (orders.cents * 10_000).max(),
    np.random.RandomState(1).randint(2**40),
)
print(pd.Series(["5000000000"]).astype(int), orders["at"].astype(int).head(2))

# %% CSV in and out
text = 'id;price;when;note\n007;1.234,50;2026-01-31;"a;b"\n8;;2026-02-01;Ünï\n'
table = pd.read_csv(
    io.StringIO(text), sep=";", decimal=",", thousands=".", dtype={"id": str}, parse_dates=["when"]
)
print(table, table.dtypes, table.to_csv(index=False), orders.head().to_markdown())
for suffix in ("gz", "bz2", "xz", "zip"):
    orders.to_csv(f"orders.csv.{suffix}", index=False)
    print(pd.read_csv(f"orders.csv.{suffix}").cents.sum())

# %% JSON and YAML in and out
nested = [{"id": 2**53 + 1, "who": {"name": "Zoë"}, "lines": [{"n": 1.5}, {"n": None}]}]
print(pd.json_normalize(nested, "lines", ["id", ["who", "name"]]))
text = orders.head(3).to_json(orient="records", date_format="iso")
print(text, pd.read_json(io.StringIO(text)), yaml.safe_dump(json.loads(text)))

# %% Excel in and out
with pd.ExcelWriter("report.xlsx") as writer:
    orders.head(200).to_excel(writer, sheet_name="orders", index=False)
    customers.to_excel(writer, sheet_name="customers", index=False)
    writer.sheets["orders"]["H1"] = "=SUM(D2:D201)"
sheets = pd.read_excel("report.xlsx", sheet_name=None)
print(sheets["orders"].tail(), sheets["orders"].dtypes, sheets["customers"].head())
print(openpyxl.load_workbook("report.xlsx")["orders"]["H1"].value)

# %% SQL
with sqlite3.connect(":memory:") as database:
    orders.to_sql("orders", database, index=False)
    print(pd.read_sql("SELECT region, sum(cents) c, max(at) FROM orders GROUP BY 1", database))

# %% linear algebra and transforms
known = orders.dropna()
print(np.polyfit(known.id, known.weight, 2).round(6), np.linalg.inv([[2, 1], [1, 3]]))
print(np.linalg.eigvalsh(np.cov(known.weight, known.customer)).round(6))
print(np.abs(np.fft.rfft(np.sin(np.arange(16)))).round(6), np.histogram(known.weight, 5))
print(np.unique(known.customer % 5, return_counts=True), np.longdouble(1) / 4)

# %% arrays in files
np.save("a.npy", np.arange(3))
np.savez_compressed("b.npz", cents=orders.cents)
print(np.load("a.npy"), np.load("b.npz")["cents"].sum())

# %% methods that are declared with too few parameters
print(np.float64(2).__copy__())
figure, axes = plt.subplots(2, layout="constrained")
figure.canvas.draw()
print(axes[0].get_position().bounds[2].round(2))

# %% errors that C++ throws
axes = plt.figure().gca()
for fails in (
    lambda: axes.tricontour([0, 1, 2], [0, 1, 2], [1, 2, 3]),  # Qhull leaves by longjmp
    lambda: plt.matplotlib._path.affine_transform(np.zeros((2, 3)), np.eye(3)),
    lambda: plt.matplotlib.ft2font.FT2Font(io.BytesIO(b"no font")),
    lambda: plt.matplotlib.backends.backend_agg.RendererAgg(2**24, 1, 72),
):
    try:
        fails()
    except (RuntimeError, ValueError) as error:
        print(type(error).__name__, str(error)[:30])
print(axes.contour(np.eye(4)).levels)
try:
    np.concatenate([np.ones((1, 2)), np.ones((3, 2))], axis=1)
except ValueError as error:
    print(error)
