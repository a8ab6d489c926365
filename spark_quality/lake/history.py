"""The commits of a Delta table, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Commit:
    version: int
    operation: str
    note: str | None = None  # The commit's `userMetadata`.
    restored: int | None = None  # The version that a RESTORE went back to, if it named one.

    @classmethod
    def from_info(cls, version: int, info: Mapping[str, Any]) -> Commit:
        """`info` is a row of DESCRIBE HISTORY, or the `commitInfo` in the log that the row comes from."""
        restored = str((info.get("operationParameters") or {}).get("version"))
        operation = info.get("operation") or ""
        return cls(version, operation, info.get("userMetadata"), int(restored) if restored.isdigit() else None)
