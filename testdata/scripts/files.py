import os
import pathlib
import shutil
import sqlite3
import tempfile
import zipfile

with tempfile.TemporaryDirectory() as name:
    root = pathlib.Path(name)
    (root / "a/b").mkdir(parents=True)
    (root / "a/b/note.txt").write_text("one\n")
    with open(root / "a/b/note.txt", "a+") as file:
        file.write("two\n")
        file.seek(0)
        print(file.read().split())
    shutil.copyfile(root / "a/b/note.txt", root / "copy.txt")
    shutil.copy(root / "copy.txt", root / "again.txt")
    shutil.copytree(root / "a", root / "tree")
    (root / "a").rename(root / "c")
    print(sorted(path.relative_to(root).as_posix() for path in root.resolve().rglob("*")))
    for attempt in (lambda: open(root / "absent"), (root / "c").rmdir, (root / "c").mkdir):
        try:
            attempt()
        except OSError as error:
            print(type(error).__name__)

    for i in range(300):
        (root / "c" / f"file-with-a-long-name-{i}").touch()
    print(len(os.listdir(root / "c")))

    with zipfile.ZipFile(root / "z.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", "packed")
    print(zipfile.ZipFile(root / "z.zip").read("inner"))

    for path in (":memory:", root / "sales.db"):
        db = sqlite3.connect(path)
        with db:
            db.execute("create table t (k text, n integer)")
            db.executemany("insert into t values (?, ?)", [("a", 1), ("a", 2), ("b", 2**53 + 1)])
        print(db.execute("select k, sum(n) from t group by k order by k").fetchall())
        db.close()
print(root.exists())

with tempfile.TemporaryFile() as file:
    file.write(b"still here")
    file.truncate(5)
    file.seek(0)
    print(file.read())
with tempfile.NamedTemporaryFile("w") as file:
    print("named", file=file, flush=True)
    print(os.path.getsize(file.name))
