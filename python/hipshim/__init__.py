"""Asks hipshim, from inside a running program, what loading GPU code has cost so far.

Importing this does not load the shim. Start the program with `hipshim run -- python ...`.
"""

from __future__ import annotations

import ctypes
import html
import json
from typing import Any

__all__ = ["NotActiveError", "Summary", "is_active", "last_message", "report", "summary"]

_JSON, _SUMMARY = 0, 1
_NOT_SUPPORTED = 801
_process = ctypes.CDLL(None)


class NotActiveError(RuntimeError):
    """The shim is not active in this process. The message says how to start it."""


class Summary(str):
    """Text that a notebook or a prompt shows with its lines and columns, not as a quoted string."""

    def __repr__(self) -> str:
        return self.rstrip("\n")

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self)}</pre>'


def _fetch(kind: int) -> str:
    if not hasattr(_process, "hipshim_get_report"):
        state = "too old for this package" if hasattr(_process, "hipshim_version") else "not active"
        raise NotActiveError(
            f"hipshim is {state} in this process. Start it with `hipshim run -- python ...`,"
            " or for a notebook `hipshim run -- jupyter lab`."
        )
    text = ctypes.c_char_p()
    code = _process.hipshim_get_report(kind, ctypes.byref(text))
    if code == _NOT_SUPPORTED:
        raise NotActiveError("hipshim is not active in this process. Start it again without HIPSHIM_DISABLE.")
    if text.value is None:
        raise RuntimeError(f"hipshim_get_report failed with HIP error {code}")
    try:
        return text.value.decode()
    finally:
        _process.free(text)


def _why_not_active() -> str | None:
    try:
        _fetch(_SUMMARY)
    except NotActiveError as error:
        return str(error)
    return None


# Unless a report was asked for at the start, this first request is what begins recording.
_inactive = _why_not_active()


def is_active() -> bool:
    """Whether the shim is active in this process."""
    return _inactive is None


def report() -> dict[str, Any]:
    """This process's report so far, with the fields of the JSON report.

    Raises NotActiveError if the shim is not active.
    """
    if _inactive:
        raise NotActiveError(_inactive)
    fields: dict[str, Any] = json.loads(_fetch(_JSON))
    return fields


def summary() -> Summary:
    """This process's summary so far, or how to start the shim."""
    return Summary(_inactive or _fetch(_SUMMARY))


def last_message() -> str:
    """Why this thread's last failed module call failed, as "id: text", or "" if none has failed.

    If the shim is not active, the text says how to start it.
    """
    if _inactive:
        return _inactive
    _process.hipshim_last_message.restype = ctypes.c_char_p
    message: bytes = _process.hipshim_last_message()
    return message.decode(errors="backslashreplace")
