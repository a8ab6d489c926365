"""File names as Spark reports them, as it takes them, and as people read them."""

from __future__ import annotations

import re
from urllib.parse import unquote

from spark_quality.redaction import without_credentials


def literal(path: str) -> str:
    """A file's name in a form that Spark does not take for a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def shown(uri: str) -> str:
    return re.sub(r"^file:/+", "/", unquote(without_credentials(uri)))


def is_under(path: str, folder: str) -> bool:
    """Whether a file lies in a folder. A name without a scheme or host matches on any file system."""
    (host, inner), (folder_host, outer) = _split(path), _split(folder)
    return (host == folder_host or not host or not folder_host) and inner.startswith(outer.rstrip("/") + "/")


def _split(path: str) -> tuple[str, str]:
    found = re.fullmatch(r"[A-Za-z][\w+.-]+:(?://([^/]*))?(.*)", path, re.DOTALL)
    return (found[1] or "", found[2]) if found else ("", path)
