"""What the words in keys, messages and code say about success, when nothing better is known."""

import functools
import re

_split = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall

# A word counts if it starts with one of these.
_TROUBLE = (
    "abort bad cannot conflict could denied err exception fail fatal forbidden incomplete invalid "
    "mismatch missing problem reject unable unauthori unexpected unsuccess unverified warn wrong"
).split()
# These are no fault of the script's, but a write that simply succeeds has none of them either.
_UNUSUAL = "already cursor duplicate ignored more next remaining retry skip unprocessed".split()
_NEGATIONS = ("no", "not", "none", "false")
_COLLECTIONS = "added created data deleted items records results rows sent updated".split()
_SETTERS = "create edit patch put replace save set update upsert write".split()
_VERDICTS = "ok success succeeded successful".split()


@functools.lru_cache(1024)
def _words(text: str) -> list[str]:
    return [word.lower() for word in _split(text[:200])]


def means_trouble(text: str) -> bool:
    """Reports whether a name or message in a script speaks of something that went wrong."""
    return any(word.startswith((*_TROUBLE,)) or word == "not" for word in _words(text))


def absent_from_success(text: str) -> bool:
    """Reports whether a key or a phrase is one that the result of a successful write lacks."""
    stems = (*_TROUBLE, *_UNUSUAL)
    return any(word.startswith(stems) or word in _NEGATIONS for word in _words(text))


def is_verdict(key: str) -> bool:
    """Reports whether a key is likely to hold True."""
    words = _words(key)
    return len(words) == 1 and (words[0] in _VERDICTS or words[0].endswith(("ed", "sent")))


def is_status(key: str) -> bool:
    return _words(key)[-1:] in (["status"], ["code"])


def is_collection(key: str) -> bool:
    """Reports whether a key is likely to hold an item for each one that was sent."""
    return any(word in _COLLECTIONS for word in _words(key))


def is_identifier(key: str) -> bool:
    return _words(key)[-1:] in (["id"], ["ids"], ["number"])


def sets_fields(tool: str) -> bool:
    """Reports whether a tool's arguments are likely to be what a later read gives back."""
    words = _words(tool.rpartition(":")[2])
    return any(word in _SETTERS for word in words) and "comment" not in words
