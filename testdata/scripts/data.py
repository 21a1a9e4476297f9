import base64
import collections
import csv
import dataclasses
import decimal
import fractions
import gzip
import hashlib
import io
import json
import pickle
import re
import statistics
import xml.etree.ElementTree as ET


@dataclasses.dataclass(order=True)
class Sale:
    region: str
    amount: decimal.Decimal


rows = csv.DictReader(io.StringIO('region,amount\nnorth,19.99\n"south, far",5.01\nnorth,0.10\n'))
sales = [Sale(row["region"], decimal.Decimal(row["amount"])) for row in rows]
print(sorted(sales))
print(collections.Counter(sale.region for sale in sales).most_common())
print(statistics.median(sale.amount for sale in sales), fractions.Fraction(3, 12))
print(pickle.loads(pickle.dumps(sales)) == sales)
print(json.dumps(json.loads('{"id": 9007199254740993, "x": [1.0, null, "\\u00e9"]}'), indent=1))
print(re.sub(r"(?P<word>\w+)@", r"<\g<word>>", "ops@example.com"))
print(hashlib.sha256(b"abc").hexdigest(), base64.b64encode(b"abc"))
print(gzip.decompress(gzip.compress(b"zip" * 3)))
print([item.get("n") for item in ET.fromstring('<a><b n="1"/><b n="2"/></a>')])
