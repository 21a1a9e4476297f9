"""Loads the data bundle's packages into the start image."""

import importlib
import io
import os
import shutil
import sys
import threading
from types import ModuleType, SimpleNamespace
from typing import Any

from . import _charts, _tables

PACKAGES = ("numpy", "pandas", "matplotlib", "openpyxl", "yaml", "dateutil", "tabulate")
is_present = "numpy._core._multiarray_umath" in sys.builtin_module_names

_CONFIG_FOLDER = "/tmp/matplotlib"

# The generator behind numpy.random's functions, and the part of its memory that a seed would fill.
_generator: Any
_generator_key: memoryview


class _IdleTimer(threading.Timer):
    def start(self) -> None:
        """There is no thread to start."""


def _import_pandas() -> Any:
    """It imports two modules that WASI lacks, and needs neither. It alone gets the stand-ins."""
    stand_ins = {name: ModuleType(name) for name in ("ctypes", "mmap")}
    vars(stand_ins["mmap"])["mmap"] = type("mmap", (), {})
    sys.modules.update(stand_ins)
    pandas = importlib.import_module("pandas")
    for name in stand_ins:
        del sys.modules[name]
    return pandas


def _import_pyplot() -> Any:
    """It lists its fonts once, into a folder, with a timer that would say if that were slow."""
    os.environ["MPLCONFIGDIR"] = _CONFIG_FOLDER
    real_timer, vars(threading)["Timer"] = threading.Timer, _IdleTimer
    pyplot = importlib.import_module("matplotlib.pyplot")
    vars(threading)["Timer"] = real_timer
    shutil.rmtree(_CONFIG_FOLDER)
    return pyplot


def _rehearse(pandas: Any, pyplot: Any) -> None:
    """Does everyday work, so that the image has what that imports on its way."""
    table = pandas.read_csv(io.StringIO("day,kind,n\n2026-01-01,a,1\n2026-01-02,b,2"))
    table["day"] = pandas.to_datetime(table["day"])
    str(table.merge(table).groupby("kind").agg({"n": "sum"}).describe())
    str(table.pivot_table(index="day", columns="kind", values="n").resample("D").sum())
    table.to_csv()
    table.to_json(date_format="iso")
    table.to_markdown()
    workbook = io.BytesIO()
    table.to_excel(workbook)
    pandas.read_excel(workbook)

    figure = table.plot(x="day", y="n").figure
    for kind in ("png", "svg"):
        figure.savefig(io.BytesIO(), format=kind)
    pyplot.close(figure)
    # A font holds its file open, and no descriptor outlasts the boot.
    sys.modules["matplotlib.font_manager"]._get_font.cache_clear()


def _find_generator_key(numpy: Any) -> None:
    """Seeding through numpy would double the time of a small script, so reseed writes in place."""
    global _generator, _generator_key
    _generator = numpy.random.get_bit_generator()
    layout = {
        "data": (id(_generator), False),
        "shape": (type(_generator).__basicsize__,),
        "typestr": "|u1",
        "version": 3,
    }
    memory = memoryview(numpy.asarray(SimpleNamespace(__array_interface__=layout)))
    key = _generator.state["state"]["key"].tobytes()
    _generator_key = memory[bytes(memory).index(key) :][: len(key)]


def preload() -> None:
    for name in ("numpy", "numpy.random", "numpy.fft", "numpy.ma", "numpy.polynomial"):
        importlib.import_module(name)
    # np.save and np.load then use a file's methods, and not a copy of its descriptor.
    vars(sys.modules["numpy.lib._format_impl"])["isfileobj"] = lambda file: False
    pandas = _import_pandas()
    pyplot = _import_pyplot()
    for name in PACKAGES:
        importlib.import_module(name)
    _rehearse(pandas, pyplot)
    _find_generator_key(sys.modules["numpy"])
    _tables.install(sys.modules["numpy"], pandas)
    _charts.install(pyplot)


def reseed() -> None:
    """Gives numpy.random's own generator new randomness, in place of the start image's."""
    _generator_key[:] = os.urandom(len(_generator_key))
