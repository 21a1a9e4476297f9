"""Runs in the sandbox. The host adds a call of try_imports, whose value is the script's result."""

import importlib


def try_imports(names: str) -> dict[str, str]:
    """Returns the error of each module that cannot be imported."""
    errors = {}
    for name in names.split():
        try:
            importlib.import_module(name)
        except BaseException as error:
            # The sandbox adds advice for agents to the message of a missing module.
            message = " ".join(str(error).split()).partition(". The sandbox has")[0]
            errors[name] = f"{type(error).__name__}: {message}"[:300]
    return errors
