"""Send quarantined records through today's rules. The records of each stored schema and time zone are one run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime
from functools import reduce
from itertools import dropwhile

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import expr
from pyspark.sql.types import StructType

from spark_quality import sql
from spark_quality.config.models import GateSpec, SchemaPolicy
from spark_quality.engine.task import Overwrites
from spark_quality.errors import ConfigError, JobStopped, RunConflict, SparkQualityError
from spark_quality.lake import claims, ledger, standing, views
from spark_quality.lake.ledger import Ledger
from spark_quality.lake.record import REPLAY
from spark_quality.lake.table import TRIES
from spark_quality.lake.tables import GateTables
from spark_quality.quarantine import edits, selection
from spark_quality.report.wording import counted
from spark_quality.results import RowCounts, RuleResult, RunResult
from spark_quality.rules import Unique
from spark_quality.rules.base import RowRule
from spark_quality.rules.neighbours import NeighbourRule
from spark_quality.runs import inputs, kinds, pipeline
from spark_quality.runs.inputs import References
from spark_quality.runs.kinds import Request
from spark_quality.schema import encoding, types
from spark_quality.schema.working_columns import CORRECTION, IN_TARGET, MOVED, RECORD_ID, STILL_BROKEN, UNREADABLE
from spark_quality.settings import nearest
from spark_quality.spark import jvm
from spark_quality.spark.errors import analysing
from spark_quality.sql.reading import column_paths

_COPIES = (
    "flag_and_quarantine stored beside rows that the target already has. Only a gate with merge keys can find and "
    "update those rows: mend them in the target, then discard the copies"
)
_NOT_CHOSEN = "records are no longer pending, or do not meet the condition"


@dataclass(frozen=True)
class _Group:
    """The records of one stored schema and time zone."""

    text: str
    schema: StructType
    zone: str


def for_replay(spec: GateSpec) -> GateSpec:
    """A copy of the gate that never overwrites the target, and keeps every record that does not pass."""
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
        started, replaces = inputs.now(), self.spec.target is not None and self.spec.target.replaces
        self.spec = for_replay(self.spec)
        self.tables = GateTables(self.spark, self.spec)
        self.sheet = edits.Sheet.read(self.file) if self.file is not None else None
        self.as_of = self.as_of or started
        # The ledger is read before the records: whatever lands after this takes the number that this run wants.
        self.ledger = ledger.read(self.tables) if dry_run else selection.caught_up(self.tables)
        rows = self._chosen()
        self.overwrites = _overwrites(self.ledger, rows) if replaces else Overwrites()
        keys = ["record_schema", "time_zone", "in_target"]
        groups = sql.grouped(rows, keys, {"n": "count(1)", "first": "min(recorded_at)"})
        counts = {(row[0], row[1], row[2]): row.n for row in sorted(groups.collect(), key=lambda row: row.first)}
        merges = self.tables.target.settings.is_keyed
        held = 0 if merges else sum(count for (*_, copy), count in counts.items() if copy)
        notes = [f"The replay left out {counted(held, 'record')} that {_COPIES}"] if held else []
        if self.sheet and (gone := len(self.sheet.rows) - sum(counts.values())):
            notes.append(f"The replay left out {counted(gone, 'row')} of the file, whose {_NOT_CHOSEN}")
        # A correction can give a record the schema of a later group, whose turn must not fix it a second time.
        regroups = len({text for text, *_ in counts}) > 1 and not (dry_run or self.afresh)
        self.start = self.tables.quarantine.read(self.tables.quarantine.version()) if regroups else None
        results: list[RunResult] = []
        errors: list[Exception] = []
        schemas = views.parsed(self.spark, [text for text, *_ in counts])
        for text, zone in dict.fromkeys((text, zone) for text, zone, copy in counts if merges or not copy):
            try:
                with jvm.in_time_zone(self.spark, zone) as session:
                    results += self._replay(session, rows, _Group(text, schemas[text], zone), dry_run=dry_run)
            except (ConfigError, JobStopped, RunConflict) as error:
                count = counts.get((text, zone, False), 0) + merges * counts.get((text, zone, True), 0)
                reason = "; ".join(error.result.stop_reasons) if isinstance(error, JobStopped) else error
                notes.append(f"The replay left out {counted(count, 'record')}: {reason}")
                held, errors = held + count, [*errors, error]
        if errors and not results:
            raise errors[0]
        times = {"as_of": self.as_of, "started_at": started, "finished_at": inputs.now()}
        blank = RunResult(gate=self.spec.name, run_id=inputs.new_id(), kind="replay", status="succeeded", **times)  # type: ignore[arg-type]
        return _summed(replace(blank, dry_run=dry_run, rows=RowCounts(held, held=held), notes=tuple(notes)), results)

    def _chosen(self) -> DataFrame:
        """Each record has the time zone of its run. The first release stored none, so its records get the session's."""
        rows = selection.pending(self.ledger, self.spec, self.where, afresh=self.afresh)
        own = sql.text(str(self.spark.conf.get(jvm.ZONE_SETTING)))
        rows = rows.withColumn("time_zone", expr(f"coalesce(time_zone, {own})"))
        return rows.join(self.sheet.ids(self.spark), "record_id", "left_semi") if self.sheet else rows

    def _replay(self, session: SparkSession, rows: DataFrame, group: _Group, *, dry_run: bool) -> list[RunResult]:
        text = sql.text(group.text)
        for _ in range(TRIES):
            own = rows.where(f"record_schema = {text} AND time_zone = {sql.text(group.zone)}")
            if self.start is not None:
                grouped = self.start.where(f"coalesce(correction_schema, record_schema) = {text}")
                own = own.join(grouped.select("record_id"), "record_id", "left_semi")
            own = own if self.tables.target.settings.is_keyed else own.where("NOT in_target")
            if session is not self.spark:
                own = session.range(0, 1, 1, 1).drop("id").crossJoin(own)  # A join belongs to its left side's session.
            records = self._corrected(own, group.text, group.schema)
            request = Request(references=self.references, as_of=self.as_of, overwrites=self.overwrites)
            if dry_run:
                return [self._foreseen(records, request)]
            # Attempts that want the same number share a run id, and the gate's one marker lets only one of them land.
            number = 1 + (self.ledger.last_replay or (0,))[0]
            marker, by = self.tables.marker("replay", version=number), selection.who(self.spark, self.by)
            request = replace(request, run_id=f"{REPLAY}{number}", marker=marker, ledger=self.ledger, by=by)
            with pipeline.run(self.spec, records, kinds.REPLAY, request) as outcome:
                pass
            if outcome.was_empty:
                return []
            if not outcome.result.already_committed:
                after = outcome.attempt.ledger or self.ledger
                self.ledger = replace(after, recorded_replay=(number, outcome.attempt.id))
                claims.settle(self.ledger, number, outcome.attempt.id)
                return [outcome.result]
            self.ledger = selection.caught_up(self.tables)
            rows = self._chosen()
        raise SparkQualityError(f"Other replays of gate {self.spec.name} kept landing first. Replay again.")

    def _foreseen(self, records: DataFrame, request: Request) -> RunResult:
        with pipeline.run(self.spec, records, kinds.DRY_REPLAY, request) as outcome:
            routes, snapshot = outcome.judged.routes, outcome.judged.snapshot
            shown = (
                f"{RECORD_ID} AS record_id",
                f"{routes.plan.bits.outcome} AS _dq_outcome",
                f"{routes.violations} AS _dq_violations",
            )
            violations = snapshot.outliving(lambda rows: rows.where(routes.bad).selectExpr(*shown))
            return replace(outcome.result, violations=violations)

    def _corrected(self, rows: DataFrame, text: str, schema: StructType) -> DataFrame:
        about = ("record_id", "in_target", "violations", "correction", "record", "record_schema")
        records = views.typed(rows.select(*about), {text: schema})
        neighbourly = [rule for rule in self.spec.rules if isinstance(rule, NeighbourRule)]
        # SQL for the values that a fix may change: the merge keys, then what each of those rules reads.
        watched = [self.tables.target.settings.keys, *(rule._reads() for rule in neighbourly)]
        values = [_as_text(names, schema, self.spec.schema_policy) for names in watched]
        unreadable = f"{encoding.is_unreadable('_dq_record', schema)} AS {UNREADABLE}"
        earlier = (f"{CORRECTION} AS _dq_earlier", unreadable, f"array({', '.join(values)}) AS _dq_was")
        before = records.selectExpr(RECORD_ID, IN_TARGET, "_dq_violations.rule AS _dq_broke", *earlier)
        with analysing("The fix does not fit the records"):
            fixed = self._fixed(records.selectExpr(*map(sql.name, schema.names), RECORD_ID))
            own = types.storable(StructType([field for field in fixed.schema if not field.name.startswith("_dq_")]))
            correction = encoding.encoded({name: sql.name(name) for name in own.names}, own)
            now = [_as_text(names, own, self.spec.schema_policy) for names in watched]
            same = [f"{value} = _dq_was[{index}]" for index, value in enumerate(now)]
            unchanged = [f"IF({same[at]}, {sql.text(rule.name)}, '')" for at, rule in enumerate(neighbourly, 1)]
            joined = fixed.selectExpr(*map(sql.name, own.names), RECORD_ID).join(before, RECORD_ID)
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
        target, policy = self.tables.target, self.spec.schema_policy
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


def _overwrites(state: Ledger, chosen: DataFrame) -> Overwrites:
    own = chosen.selectExpr("attempt_id", "true AS is_own").distinct()
    runs = standing.landed(state).where("stands").join(own, "attempt_id", "left")
    runs = runs.where("is_own OR replaces IS NOT NULL").orderBy("turn").select("attempt_id", "is_own", "replaces")
    bearing = list(enumerate(dropwhile(lambda run: not run.is_own, runs.collect())))
    turns = {run.attempt_id: turn for turn, run in bearing if run.is_own}
    return Overwrites(turns, {turn: run.replaces for turn, run in bearing if run.replaces})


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
