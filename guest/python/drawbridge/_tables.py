"""Turns the values of numpy and pandas into plain ones."""

import datetime
import math
from typing import Any

# These are None unless the interpreter is the data bundle's.
_numpy: Any = None
_pandas: Any = None

_SHORT_TABLE = {"max_rows": 40, "min_rows": 20}


def install(numpy: Any, pandas: Any) -> None:
    global _numpy, _pandas
    _numpy, _pandas = numpy, pandas


def is_missing(value: object) -> bool:
    """Reports whether a value is one of pandas' two that mean nothing but "missing"."""
    return _pandas is not None and (value is _pandas.NaT or value is _pandas.NA)


def as_arguments(value: Any) -> Any:
    """Returns a table's row as a dict, and any other value as it is."""
    is_row = _pandas is not None and isinstance(value, _pandas.Series)
    return plain(value) if is_row else value


def _cell(value: Any) -> Any:
    """Within a table or an array, NaN is a missing value too."""
    if isinstance(value, _numpy.generic | _numpy.ndarray):
        value = plain(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _key(label: Any) -> Any:
    label = _cell(label)
    if isinstance(label, datetime.date):
        return label.isoformat()
    if isinstance(label, tuple):  # of several levels, of which the last may be blank
        return ", ".join(str(_key(level)) for level in label if str(level))
    return label if isinstance(label, str | int | float) else str(label)


def _keys(labels: Any) -> list[Any]:
    keys = [_key(label) for label in labels]
    if len({str(key) for key in keys}) < len(keys):
        raise TypeError("its labels repeat, so rename them, or use .reset_index()")
    return keys


def _only_numbers_rows(index: Any) -> bool:
    return bool(index.names == [None] and _pandas.api.types.is_integer_dtype(index))


def _scalar(value: Any) -> Any:
    if isinstance(value, _numpy.datetime64):
        is_date = _numpy.datetime_data(value.dtype)[0] == "D"
        return value.item() if is_date else _pandas.Timestamp(value)
    if isinstance(value, _numpy.timedelta64):
        return _pandas.Timedelta(value)
    if isinstance(value, _numpy.floating):
        return float(str(value))  # a float32's 0.1 is then not 0.10000000149
    return value.item()


def _column(values: Any) -> list[Any]:
    # Only a numpy array gives its items with their own types.
    is_float = isinstance(values.dtype, _numpy.dtype) and values.dtype.kind == "f"
    return [_cell(item) for item in (_numpy.asarray(values) if is_float else values)]


def _records(table: Any) -> list[dict[Any, Any]]:
    if not _only_numbers_rows(table.index):
        table = table.reset_index(allow_duplicates=True)
    names = _keys(table.columns)
    columns = [_column(column) for _, column in table.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def plain(value: Any) -> Any:
    """Converts the outside of a value, or returns NotImplemented if it is of neither package."""
    if _pandas is None:
        return NotImplemented
    if value is _numpy.ma.masked:
        return None
    if isinstance(value, _numpy.generic):
        return _scalar(value)
    if isinstance(value, _numpy.matrix):  # whose rows are matrices too
        return plain(value.A)
    if isinstance(value, _numpy.ndarray):
        return _column(value) if value.ndim else _cell(value[()])
    if isinstance(value, _pandas.DataFrame):
        return _records(value)
    if isinstance(value, _pandas.Series) and not _only_numbers_rows(value.index):
        return dict(zip(_keys(value.index), _column(value), strict=True))
    if isinstance(value, _pandas.Series | _pandas.Index | _pandas.api.extensions.ExtensionArray):
        return _column(value)
    if isinstance(value, _numpy.dtype | _pandas.api.extensions.ExtensionDtype):
        return str(value)
    if isinstance(value, _pandas.Period | _pandas.Interval):
        return str(value)
    if isinstance(value, _pandas.Timedelta):
        return value.isoformat()
    return NotImplemented


def shown(result: Any) -> Any:
    """Returns a short table as text if a script's result is a DataFrame or a Series."""
    if _pandas is None:
        return result
    if isinstance(result, _pandas.DataFrame):
        return result.to_string(**_SHORT_TABLE, max_cols=30, max_colwidth=80, show_dimensions=True)
    if isinstance(result, _pandas.Series):
        return result.to_string(**_SHORT_TABLE, name=True, length=True)
    return result
