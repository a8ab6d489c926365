"""Rules compiled to SQL, and the rule bits that record which of them each row broke."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from spark_quality import sql
from spark_quality.engine.layers import Layers
from spark_quality.redaction import masked_sql
from spark_quality.rules.base import ACTIONS, BLOCKING
from spark_quality.schema.working_columns import VIOLATIONS

_BITS = 63


@dataclass(frozen=True)
class Check:
    """A rule of the user's, or one that the schema or the target implies. All conditions are SQL that is never NULL."""

    name: str
    check: str
    sentence: str
    action: str = "quarantine"
    applies: str = "true"
    broken: str = "false"
    fault: str | None = None  # A column that says why a row could not be judged. Such a row is quarantined.
    values: Mapping[str, str] = field(default_factory=dict)
    stop_above: str | int | None = None
    skipped: str | None = None


@dataclass(frozen=True)
class Bit:
    column: str
    value: int


@dataclass(frozen=True)
class Marked:
    """A check and its rule bits."""

    check: Check
    broken: Bit | None
    faulty: Bit | None
    unjudged: Bit | None

    @property
    def failed(self) -> str:
        return any_set([self.broken, self.faulty])

    @property
    def failures(self) -> list[tuple[Bit, str, str]]:
        """Each way to fail: its bit, its action and SQL for its message."""
        ways = [(self.broken, self.check.action, sql.text(self.check.sentence))]
        ways.append((self.faulty, "quarantine", str(self.check.fault)))
        return [(bit, action, message) for bit, action, message in ways if bit]


def any_set(bits: Iterable[Bit | None]) -> str:
    by_column: dict[str, int] = {}
    for bit in filter(None, bits):
        by_column[bit.column] = by_column.get(bit.column, 0) | bit.value
    return sql.any_of(f"{column} & {mask}L != 0" for column, mask in by_column.items())


class RuleBits:
    """The checks of a run, in stages: a later stage can read what the earlier ones decided."""

    def __init__(self, is_sensitive: Callable[[str], bool]) -> None:
        self.is_sensitive = is_sensitive
        self.marked: list[Marked] = []
        self.columns: list[str] = []

    def add_stage(self, layers: Layers, checks: Iterable[Check]) -> None:
        bits: dict[str, Bit] = {}
        by_column: dict[str, list[str]] = {}

        def bit(condition: str) -> Bit:
            if condition not in bits:
                if len(bits) % _BITS == 0:
                    by_column[layers.new_name()] = []
                bits[condition] = Bit(next(reversed(by_column)), 1 << len(bits) % _BITS)
                by_column[bits[condition].column].append(f"IF({condition}, {bits[condition].value}L, 0L)")
            return bits[condition]

        for check in checks:
            sound = f"{check.fault} IS NULL" if check.fault else "true"
            broken = bit(sql.all_of([check.applies, sound, check.broken])) if check.broken != "false" else None
            faulty = bit(f"NOT {sound}") if check.fault else None
            unjudged = bit(sql.all_of([f"NOT ({check.applies})", sound])) if check.applies != "true" else None
            self.marked.append(Marked(check, broken, faulty, unjudged))
        layers.put({column: sql.joined("|", terms) for column, terms in by_column.items()})
        self.columns += by_column

    def free_name(self, wanted: str, taken: Iterable[str]) -> str:
        names = {name.lower() for name in (*taken, *(item.check.name for item in self.marked))}
        while wanted.lower() in names:
            wanted += "_"
        return wanted

    def earned(self, *actions: str) -> str:
        """SQL that is true for a row that earned one of the actions, whether or not it won."""
        return any_set(bit for item in self.marked for bit, action, _ in item.failures if action in actions)

    @property
    def blocked(self) -> str:
        return self.earned(*BLOCKING)

    @property
    def outcome(self) -> str:
        return sql.first_case(((self.earned(action), sql.text(action)) for action in reversed(ACTIONS)), "'pass'")

    def violations(self, among: Iterable[Marked]) -> str:
        entries = []
        for item in among:
            shown = masked_sql(item.check.values, self.is_sensitive)
            values = ", ".join(f"{sql.text(label)}, {value}" for label, value in shown.items())
            for bit, action, message in item.failures:
                entry = {"rule": sql.text(item.check.name), "action": sql.text(action), "message": message}
                entries.append((bit, sql.struct({**entry, "values": f"CAST(map({values}) AS map<string, string>)"})))
        return _array_of(entries, VIOLATIONS)

    def names(self, among: Iterable[Marked]) -> str:
        return _array_of([(item.broken, sql.text(item.check.name)) for item in among if item.broken], "array<string>")


def _array_of(entries: list[tuple[Bit, str]], dtype: str) -> str:
    """The entries whose bit is set. `filter` would be shorter, but it turns off code generation."""
    empty = f"CAST(array() AS {dtype})"
    parts = [f"IF({any_set([bit])}, array({entry}), {empty})" for bit, entry in entries]
    return f"CAST(concat({', '.join(parts)}) AS {dtype})" if parts else empty
