import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

for name in ("America/New_York", "Europe/London", "Asia/Kolkata", "Australia/Lord_Howe", "UTC"):
    for moment in ("1985-07-01", "2024-01-15", "2024-07-15", "2060-12-31", "2061-07-01"):
        local = datetime.fromisoformat(moment + "T12:00Z").astimezone(ZoneInfo(name))
        print(name, local.isoformat(), local.tzname(), local.dst())

twice = datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"))
print(twice.utcoffset(), twice.replace(fold=1).utcoffset())
try:
    ZoneInfo("Mars/Olympus_Mons")
except ZoneInfoNotFoundError as error:
    print(error)

print((datetime.strptime("28 Feb 2024", "%d %b %Y") + timedelta(days=1)).strftime("%A %d %B %Y"))
start = time.monotonic()
time.sleep(0.02)
print(time.monotonic() - start >= 0.019, datetime.now(UTC).year >= 2024)
