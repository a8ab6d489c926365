"""One attempt at a run: who it is, what it found when it opened, and the result and record that it ends with."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from spark_quality.config.models import GateSpec
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.tables import GateTables
from spark_quality.results import RunResult
from spark_quality.runs.inputs import new_id, now
from spark_quality.runs.kinds import Kind, Request
from spark_quality.sources import Fingerprint
from spark_quality.spark.capabilities import session_setting
from spark_quality.spark.jvm import ZONE_SETTING


@dataclass(frozen=True)
class Attempt:
    spec: GateSpec
    kind: Kind
    request: Request
    id: str
    started_at: datetime
    as_of: datetime
    ledger: Ledger | None = None  # Only runs that commit have a ledger.
    files: Fingerprint = field(default_factory=Fingerprint)  # Of the files behind the batch.
    first_id: str | None = None  # The first attempt of this call, where the batch had to be judged again.

    @classmethod
    def begin(cls, spec: GateSpec, kind: Kind, request: Request) -> Attempt:
        moment = now()
        return cls(spec, kind, request, new_id(), started_at=moment, as_of=moment)

    def again(self, state: Ledger) -> Attempt:
        """The next attempt of this call. A replay keeps its ledger, since it chose its records by that."""
        request = replace(self.request, ledger=state if self.kind.reads == "quarantine" else None)
        return replace(self, id=new_id(), first_id=self.first_id or self.id, request=request, ledger=None)

    @property
    def is_named(self) -> bool:
        """Whether the caller gave a run id, so that other attempts can share it."""
        return self.request.run_id is not None

    @property
    def run_id(self) -> str:
        given = str(self.request.run_id) if self.is_named else ""
        return given if given.strip() else self.first_id or self.id

    @property
    def revision(self) -> int:
        return self.ledger.next_revision if self.ledger else 0

    @property
    def marker(self) -> Marker | None:
        own = self.ledger.tables.run_marker(self.run_id, self.revision) if self.ledger and self.is_named else None
        return self.request.marker or own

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
            files_fingerprint=self.files.with_paths,
            contents_fingerprint=self.files.contents,
            time_zone=session_setting(tables.spark, ZONE_SETTING),
        )
