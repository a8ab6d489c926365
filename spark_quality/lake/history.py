"""The commits of a Delta table, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_NO_CONDITION = ("[]", '["true"]')


@dataclass(frozen=True)
class Commit:
    version: int
    operation: str
    note: str | None = None  # The commit's `userMetadata`.
    restored: int | None = None  # The version that a RESTORE went back to, if that is known.
    restored_time: str | None = None  # The time that a RESTORE named instead, on its writer's clock.
    condition: str | None = None  # The predicate of a DELETE.
    overwrites: bool = False

    @classmethod
    def from_info(cls, version: int, info: Mapping[str, Any]) -> Commit:
        """`info` is a row of DESCRIBE HISTORY, or the `commitInfo` in the log that the row comes from."""
        given, operation = info.get("operationParameters") or {}, info.get("operation") or ""
        restored = str(given.get("version"))
        return cls(
            version,
            operation,
            info.get("userMetadata"),
            restored=int(restored) if restored.isdigit() else None,
            restored_time=given.get("timestamp"),
            condition=given.get("predicate") if operation == "DELETE" else None,
            overwrites=given.get("mode") == "Overwrite",
        )

    @property
    def empties(self) -> bool:
        """Whether the commit takes out all rows that the table had."""
        if self.operation == "DELETE":
            return self.condition in _NO_CONDITION
        return self.version > 0 and (self.operation in ("TRUNCATE", "CLONE") or "REPLACE TABLE" in self.operation)
