"""Send quarantined records through today's rules. The records of each stored schema are one run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from functools import partial, reduce

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_quality import sql
from spark_quality.config.models import GateSpec, SchemaPolicy
from spark_quality.errors import ConfigError, JobStopped, SparkQualityError
from spark_quality.lake import claims, views
from spark_quality.lake.journal import Journal, marker_name
from spark_quality.lake.record import REPLAY, RunRecord
from spark_quality.lake.table import TRIES, Marker
from spark_quality.quarantine import edits, selection
from spark_quality.results import RowCounts, RuleResult, RunResult
from spark_quality.rules import Unique
from spark_quality.rules.base import RowRule
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.runs import inputs
from spark_quality.runs.evaluation import Evaluation, evaluated, new_id
from spark_quality.runs.inputs import References
from spark_quality.runs.writing import Attempt, Request
from spark_quality.schema import encoding, types
from spark_quality.schema.working_columns import CORRECTION, IN_TARGET, MOVED, RECORD_ID, STILL_BROKEN
from spark_quality.settings import nearest
from spark_quality.spark.errors import analysing
from spark_quality.sql.reading import column_paths

_COPIES = (
    "are flag_and_quarantine copies of rows that the target already has. Only a gate with merge keys can find and "
    "update those rows: mend them in the target, then discard the copies"
)


def for_replay(spec: GateSpec) -> GateSpec:
    """The same gate, adding to the target and keeping whatever does not pass."""
    rules = []
    for rule in (rule for rule in spec.rules if isinstance(rule, RowRule)):
        changes = {"stop_above": None, "action": "quarantine" if rule.action == "drop" else rule.action}
        rules.append(rule.model_copy(update=changes | ({"scope": "target"} if isinstance(rule, Unique) else {})))
    target, policy = spec.target, spec.schema_policy
    if target and target.replaces:
        target = target.model_copy(update={"mode": "append", "replace_where": None})
    if policy.on_type_change == "stop":
        policy = policy.model_copy(update={"on_type_change": "convert"})
    return spec.model_copy(update={"rules": tuple(rules), "monitors": (), "target": target, "schema_policy": policy})


@dataclass
class Replay:
    spark: SparkSession
    spec: GateSpec
    where: str | None
    fix: Callable[[DataFrame], DataFrame] | None
    file: str | os.PathLike[str] | None
    by: str | None
    references: References
    as_of: datetime | None
    afresh: bool

    def run(self, *, dry_run: bool) -> RunResult:
        started = inputs.now()
        self.spec = for_replay(self.spec)
        self.journal = Journal(self.spark, self.spec)
        self.sheet = edits.Sheet.read(self.file) if self.file is not None else None
        self.as_of = self.as_of or started
        # The counter is read before the records: whatever lands after this takes the number that this run wants.
        self.number = 0 if dry_run else selection.caught_up(self.journal)
        rows = self._chosen()
        kinds = sql.grouped(rows, ["record_schema", "in_target"], {"n": "count(1)", "first": "min(recorded_at)"})
        counts = {(row[0], row[1]): row.n for row in sorted(kinds.collect(), key=lambda row: row.first)}
        merges = self.journal.target.settings.is_keyed
        held = 0 if merges else sum(count for (_, copy), count in counts.items() if copy)
        notes = [f"{held:,} records {_COPIES}"] if held else []
        if self.sheet and (gone := len(self.sheet.rows) - sum(counts.values())):
            notes.append(f"{gone:,} rows of the file name no record that is pending and chosen")
        # A correction can give a record the schema of a later group, whose turn must not fix it a second time.
        regroups = len({text for text, _ in counts}) > 1 and not (dry_run or self.afresh)
        self.start = self.journal.quarantine.read(self.journal.quarantine.version()) if regroups else None
        results: list[RunResult] = []
        errors: list[Exception] = []
        for text, schema in views.parsed(self.spark, [text for text, copy in counts if merges or not copy]).items():
            try:
                results += self._replay(rows, text, schema, dry_run=dry_run)
            except (ConfigError, JobStopped) as error:
                count = counts.get((text, False), 0) + merges * counts.get((text, True), 0)
                reason = "; ".join(error.result.stop_reasons) if isinstance(error, JobStopped) else error
                notes.append(f"{count:,} records were not judged: {reason}")
                held, errors = held + count, [*errors, error]
        if errors and not results:
            raise errors[0]
        times = {"as_of": self.as_of, "started_at": started, "finished_at": inputs.now()}
        blank = RunResult(gate=self.spec.name, run_id=new_id(), kind="replay", status="succeeded", **times)  # type: ignore[arg-type]
        return _summed(replace(blank, dry_run=dry_run, rows=RowCounts(held, held=held), notes=tuple(notes)), results)

    def _chosen(self) -> DataFrame:
        rows = selection.pending(self.spark, self.spec, self.where, afresh=self.afresh)
        return rows.join(self.sheet.ids(self.spark), "record_id", "left_semi") if self.sheet else rows

    def _replay(self, rows: DataFrame, text: str, schema: StructType, *, dry_run: bool) -> list[RunResult]:
        for _ in range(TRIES):
            own = rows.where(f"record_schema = {sql.text(text)}")
            if self.start is not None:
                grouped = self.start.where(f"coalesce(correction_schema, record_schema) = {sql.text(text)}")
                own = own.join(grouped.select("record_id"), "record_id", "left_semi")
            own = own if self.journal.target.settings.is_keyed else own.where("NOT in_target")
            attempt = _ReplayAttempt(self, self._corrected(own, text, schema))
            result = attempt.foresee() if dry_run else attempt.carry_out()
            if result is None or dry_run:
                return [result] if result else []
            if not result.already_committed:
                self.number += 1
                claims.settle(self.journal.quarantine, attempt.id, self.number)
                return [result]
            self.number, rows = selection.caught_up(self.journal), self._chosen()
        raise SparkQualityError(f"Other replays of gate {self.spec.name} kept landing first. Replay again.")

    def _corrected(self, rows: DataFrame, text: str, schema: StructType) -> DataFrame:
        about = ("record_id", "in_target", "violations", "correction", "record", "record_schema")
        records = views.typed(rows.select(*about), {text: schema})
        neighbourly = [rule for rule in self.spec.rules if isinstance(rule, NeighbourRule)]
        # SQL for the values that a fix may change: the merge keys, then what each of those rules reads.
        watched = [self.journal.target.settings.keys, *(rule._reads() for rule in neighbourly)]
        values = [_as_text(names, schema, self.spec.schema_policy) for names in watched]
        earlier = (f"{CORRECTION} AS _dq_earlier", f"array({', '.join(values)}) AS _dq_was")
        before = records.selectExpr(RECORD_ID, IN_TARGET, "_dq_violations.rule AS _dq_broke", *earlier)
        with analysing("The fix does not fit the records"):
            fixed = self._fixed(records.select(*map(sql.name, schema.names), RECORD_ID))
            own = types.storable(StructType([field for field in fixed.schema if not field.name.startswith("_dq_")]))
            correction = encoding.encoded({name: sql.name(name) for name in own.names}, own)
            now = [_as_text(names, own, self.spec.schema_policy) for names in watched]
            same = [f"{value} = _dq_was[{index}]" for index, value in enumerate(now)]
            unchanged = [f"IF({same[at]}, {sql.text(rule.name)}, '')" for at, rule in enumerate(neighbourly, 1)]
            joined = fixed.select(*map(sql.name, own.names), RECORD_ID).join(before, RECORD_ID)
            joined = joined.selectExpr(
                "*",
                f"{correction if self.fix or self.sheet else '_dq_earlier'} AS {CORRECTION}",
                f"NOT ({same[0]}) AS {MOVED}",
                f"array_intersect(_dq_broke, CAST(array({', '.join(unchanged)}) AS array<string>)) AS {STILL_BROKEN}",
            )
            _ = joined.schema
        return joined

    def _fixed(self, records: DataFrame) -> DataFrame:
        fixed = self.sheet.applied(records, self.spec) if self.sheet else records
        fixed = self.fix(fixed) if self.fix else fixed
        if RECORD_ID not in getattr(fixed, "columns", ()):
            raise ConfigError(f"fix must return a DataFrame that still has the column {RECORD_ID}.")
        target, policy = self.journal.target, self.spec.schema_policy
        known = [*records.columns, *policy.columns, *policy.exclude, *policy.renames, *policy.renames.values()]
        known += [name for rule in self.spec.rules for name in rule._reads()]
        known += target.read().columns if target.exists() else []
        for name in fixed.columns:
            if name.lower() not in map(str.lower, known) and not name.startswith("_dq_"):
                choices = [name for name in known if not name.startswith("_dq_")]
                raise ConfigError(
                    f"The fix sets {name!r}, a column that the gate does not know. {nearest(name, choices)}"
                )
        return fixed


def _as_text(names: Iterable[str], schema: StructType, policy: SchemaPolicy) -> str:
    """SQL for one text of those of the named columns that the schema has, under either of their names.

    A computed column stands for its inputs.
    """
    wanted = {name.lower() for name in names}
    for name, column in reversed(policy.columns.items()):
        if column.expr and name.lower() in wanted:
            wanted = (wanted - {name.lower()}) | {path[0].lower() for path in column_paths(column.expr)}
    wanted |= {old.lower() for old, new in policy.renames.items() if new.lower() in wanted}
    own = [f"string({sql.name(name)})" for name in sorted(schema.names, key=str.lower) if name.lower() in wanted]
    return f"to_json(array({', '.join(own)}))" if own else "''"


class _ReplayAttempt(Attempt):
    """Attempts that want the same number share a run id, and one marker per gate lets only one of them land."""

    kind = "replay"

    def __init__(self, replay: Replay, frame: DataFrame) -> None:
        self.number, self.by = replay.number + 1, replay.by
        request = Request(f"{REPLAY}{self.number}", references=replay.references, as_of=replay.as_of)
        super().__init__(replay.spec, frame, request, replay.journal)
        self.task = replace(self.task, replay=True, can_stop=False)
        self.commit_type = partial(claims.ReplayCommit, resolved_by=selection.who(replay.spark, self.by))

    @property
    def marker(self) -> Marker:
        return Marker(marker_name("replay", self.spec.name), self.number)

    def landed_before(self, winner: RunRecord) -> RunResult:
        return winner.to_result(already_committed=True)

    def _vet(self, found: Evaluation) -> None:
        unable = {item.check.name for item in found.plan.bits.marked if item.check.skipped}
        found.stops = found.stops or [stop for stop in found.verdict.stops if stop.rule in unable]
        if not found.stops and found.rows.select(RECORD_ID).distinct().count() != found.measured.rows.input:
            raise ConfigError("The fix returns a record more than once, as a join can, so it would be loaded twice.")

    def carry_out(self) -> RunResult | None:
        with self:
            self.describe()
            with evaluated(self.task) as found:
                self._vet(found)
                return self.conclude(found) if found.measured.rows.input else None

    def foresee(self) -> RunResult:
        self.describe()
        with evaluated(self.task) as found:
            self._vet(found)
            if found.stops:
                raise found.stopped(found.result(self.id, kind="replay", dry_run=True))
            routes, outcome = found.routes, f"{found.plan.bits.outcome} AS _dq_outcome"
            shown = (f"{RECORD_ID} AS record_id", outcome, f"{routes.violations} AS _dq_violations")
            return found.result(
                self.id, violations=found.lasting(lambda rows: rows.where(routes.bad).selectExpr(*shown))
            )


def _summed(start: RunResult, results: Sequence[RunResult]) -> RunResult:
    if not results:
        return start
    rules: dict[str, RuleResult] = {}
    for rule in (rule for result in results for rule in result.rules.values()):
        known = rules.get(rule.name, replace(rule, evaluated=0, failed=0))
        worst = max(known, rule, key=lambda item: ("skipped", "passed", "failed").index(item.status))
        rules[rule.name] = replace(worst, evaluated=known.evaluated + rule.evaluated, failed=known.failed + rule.failed)
    frames = [result.violations for result in results if result.violations is not None]
    return replace(
        start,
        run_id=results[-1].run_id,
        target_version=results[-1].target_version,
        rows=RowCounts(*map(sum, zip(*(astuple(result.rows) for result in (start, *results)), strict=True))),
        rules=rules,
        drift=tuple(dict.fromkeys(item for result in results for item in result.drift)),
        violations=reduce(lambda one, other: one.union(other), frames) if frames else None,
    )
