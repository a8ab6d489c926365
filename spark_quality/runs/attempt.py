"""One attempt at a run: who it is, what it found when it opened, and the result and record that it ends with."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from spark_quality.config.models import GateSpec
from spark_quality.lake.ledger import Ledger, run_marker
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.results import RunResult
from spark_quality.runs.inputs import new_id, now
from spark_quality.runs.kinds import Kind, Request


@dataclass(frozen=True)
class Attempt:
    spec: GateSpec
    kind: Kind
    request: Request
    id: str
    started_at: datetime
    as_of: datetime
    ledger: Ledger | None = None  # Only runs that commit have a ledger.
    files: str = ""  # The fingerprint of the files behind the batch.

    @classmethod
    def begin(cls, spec: GateSpec, kind: Kind, request: Request) -> Attempt:
        moment = now()
        return cls(spec, kind, request, new_id(), started_at=moment, as_of=moment)

    @property
    def is_named(self) -> bool:
        """Whether the caller gave a run id, so that other attempts can share it."""
        return self.request.run_id is not None

    @property
    def run_id(self) -> str:
        return str(self.request.run_id) if self.is_named and str(self.request.run_id).strip() else self.id

    @property
    def revision(self) -> int:
        return self.ledger.next_revision if self.ledger else 0

    @property
    def marker(self) -> Marker | None:
        own = run_marker(self.spec.name, self.run_id, self.revision)
        return self.request.marker or (own if self.is_named else None)

    def result(self, **found: Any) -> RunResult:
        """The attempt's result as of now. `found` has its status and whatever else is known."""
        request = self.request
        return RunResult(
            gate=self.spec.name,
            run_id=self.run_id,
            kind=self.kind.name,
            dry_run=self.kind.dry_run,
            target_version=request.target_version,
            as_of=self.as_of,
            started_at=self.started_at,
            finished_at=now(),
            source=None if request.source is None else str(request.source),
            tags={str(key): str(value) for key, value in (request.tags or {}).items()},
            **found,
        )

    def record(self, result: RunResult, tables: GateTables, **more: Any) -> RunRecord:
        about = {"attempt_id": self.id, "target": str(tables.target), "rules_fingerprint": self.spec._fingerprint}
        record = RunRecord.from_result(result, **about, **more)
        if not self.kind.commits:
            return replace(record, certified_by=self.request.by)
        return replace(
            record,
            revision=self.revision,
            replaces=tables.target.replaced(self.as_of),
            variables_fingerprint=self.spec._variables,
            files_fingerprint=self.files,
        )
