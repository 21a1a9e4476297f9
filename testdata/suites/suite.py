"""Runs one file of another project's tests. It counts them, and prints a line for each failure."""

import collections
import io
import os
import sys
import unittest.mock
import warnings

counts = collections.Counter()


def note_failure(name, text):
    counts["failed"] += 1
    lines = str(text).strip().splitlines() or [""]
    print(f"  {name[:150]}: {lines[-1][:150]}", file=sys.__stderr__)


def with_unittest(path):
    import test.support

    test.support.use_resources = []
    test.support.verbose = 0
    sys.stdout = sys.stderr = io.StringIO()
    name = path.removesuffix(".py").replace("/", ".")
    result = unittest.TestResult()
    try:
        unittest.defaultTestLoader.loadTestsFromName(name).run(result)
    except unittest.SkipTest:
        counts["skipped"] += 1
    # A test fails once, however many of its parts do.
    failures = {
        getattr(case, "test_case", case).id(): text
        for case, text in result.failures + result.errors
    }
    for case, text in failures.items():
        note_failure(case, text)
    skipped = [case for case, _ in result.skipped if not hasattr(case, "test_case")]
    counts["skipped"] += len(skipped)
    counts["passed"] += max(result.testsRun - len(skipped) - len(failures), 0)


class Plugin:
    def pytest_runtest_logreport(self, report):
        if report.failed:
            note_failure(report.nodeid, getattr(report.longrepr, "reprcrash", report.longrepr))
        elif report.skipped or report.when == "call":
            counts[report.outcome] += 1

    def pytest_collectreport(self, report):
        if report.failed:
            note_failure(report.nodeid, report.longrepr)


def with_pytest(path):
    import hypothesis
    import pytest

    # The tests are of the package in the bundle, which has none of its own.
    for name, module in list(sys.modules.items()):
        folder = "/packages/suites/" + name.replace(".", "/")
        if name.startswith(("numpy", "pandas")) and os.path.isdir(folder):
            module.__path__.append(folder)
    hypothesis.settings.register_profile("sandbox", database=None, deadline=None)
    hypothesis.settings.load_profile("sandbox")
    # Some files import these at their top. Only the tests that use them then fail.
    for name in ("ctypes", "mmap"):
        sys.modules[name] = unittest.mock.MagicMock()
    warnings.simplefilter("ignore")
    package = path.split("/")[1]
    options = "--assert=plain --capture=no --tb=line --import-mode=importlib".split()
    options += ["--rootdir=/packages/suites", f"--confcutdir=/packages/suites/{package}/tests"]
    options += ["--basetemp=/tmp/pytest", "-m", "not slow"]
    for plugin in ("no:faulthandler", "no:cacheprovider", f"{package}.conftest"):
        options += ["-p", plugin]
    if package == "pandas":
        options.append("--no-strict-data-files")  # its source archive lacks them
    sys.stdout = io.StringIO()
    if pytest.main([*options, f"/packages/{path}"], [Plugin()]) > 1 and not counts:
        note_failure(path, sys.stdout.getvalue())


def run(path):
    (with_pytest if path.startswith("suites/") else with_unittest)(path)
    return counts
