"""Build a `GateSpec`, or raise one ConfigError that lists everything wrong."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice, permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from spark_quality.config import alerts, document, extends, fingerprint
from spark_quality.config.document import Document
from spark_quality.config.limits import MOST_RULES, Extent
from spark_quality.config.models import GateSpec, Origin
from spark_quality.config.variables import fill
from spark_quality.contracts import gates
from spark_quality.contracts.translation import Translation, built
from spark_quality.errors import ConfigError
from spark_quality.redaction import without_credentials
from spark_quality.rules.base import CHECKS, Rule
from spark_quality.settings import MOST_ERRORS, InvalidSettings, Place, Problem, as_text, nearest, problems_of
from spark_quality.sql.reading import syntax_error
from spark_quality.sql.size import past_a_limit

if TYPE_CHECKING:
    from spark_quality.contracts.standard import Contract

log = logging.getLogger("spark_quality")

Variables = Mapping[str, Any] | None
Numbered = list[tuple[int, Rule]]  # Each rule with the place of its entry.


def from_file(path: str | os.PathLike[str], variables: Variables = None, *, thorough: bool = False) -> GateSpec:
    """Load a gate file.

    `thorough` also looks for what a run leaves to Spark or to the caller: SQL syntax and unknown references.
    """
    file = Path(path)
    values, extent = _as_texts(variables), Extent()
    merged = extends.resolve(document.read(file, extent), file.parent, values, (file.resolve(),), extent)
    spec = build(merged, values, thorough=thorough)
    shown = {name: value for name, value in values.items() if merged.shown.get(name)}
    spec._origin = Origin(str(file.absolute()), shown, tuple(name for name in merged.shown if name not in shown))
    return spec


def from_dict(data: Mapping[str, Any], variables: Variables = None) -> GateSpec:
    if not isinstance(data, Mapping):
        raise ConfigError(f"A gate is a mapping with keys such as name, target and rules, not {type(data).__name__}.")
    values, extent = _as_texts(variables), Extent()
    return build(extends.resolve(Document(extent.copied(data)), Path(), values, extent=extent), values)


def read_contract(path: str | Path) -> Contract:
    from spark_quality.contracts import standard

    if not os.path.isfile(path):
        raise ConfigError(f"there is no file {without_credentials(str(path))}; a contract is read from a local file")
    found = document.read(Path(path))
    if found.errors:
        raise ConfigError("\n".join(found.errors))
    return standard.parse(found.data, found.line_of)


def _as_texts(variables: Variables) -> dict[str, str]:
    return {name: str(as_text(value)) for name, value in (variables or {}).items()}


def build(source: Document, variables: Mapping[str, str], *, thorough: bool = False) -> GateSpec:
    if source.data.get("kind") == "DataContract":
        raise ConfigError("This is a data contract and not a gate file. Name it in a gate, under the key contract.")
    unset: list[Problem] = []
    data = fill(source.data, variables, unset)
    problems: list[Problem] = []
    raw, added = source.data, _contract(data.pop("contract", None), data, problems)
    if added:
        data, raw = gates.laid_over(added, data), gates.laid_over(added, raw)
    is_whole = not problems
    entries = [] if data.get("rules") is None else data["rules"]
    if not isinstance(entries, list):
        problems.append(Problem(("rules",), "should be a list, with a dash before each rule"))
        entries = []
    single = [(index, one) for index, entry in enumerate(entries) for one in _per_column(entry)]
    monitors = data["monitors"] if isinstance(data.get("monitors"), list) else ()
    _refuse_too_many(source, len(single) + len(monitors) + len(added.rules if added else ()))
    if len(single) > len(entries):  # The rules of one entry each repeat its keys.
        Extent().copied([entry for _, entry in single])
    rules = [(index, rule) for index, entry in single if (rule := _rule(entry, ("rules", index), problems))]
    problems += _repeated_names(rules)
    is_whole = is_whole and len(rules) == len(single)  # A rule with an error has no name yet.
    own = {rule.name.lower() for _, rule in rules}
    contracted = [built(entry) for entry in added.rules if entry["name"].lower() not in own] if added else []
    if thorough:
        problems += [*_sql_problems(data), *islice(_unknown_references(data, rules), MOST_ERRORS)]
    try:
        inherited = {str(as_text(name)) for name in fill(source.inherited, variables, [])}
        settings = {**data, "rules": [*(rule for _, rule in rules), *contracted]}
        spec = GateSpec.model_validate(settings, context={"inherited": inherited})
        problems += [*_shared_addresses(spec), *_excluded_keys(spec)]
        if is_whole:
            problems += islice(alerts.unknown_rules(spec.alerts, _rule_names(spec)), MOST_ERRORS)
    except ValidationError as error:
        problems += problems_of(error, GateSpec)
    gaps = {gap.place for gap in unset}
    problems = unset + [item for item in dict.fromkeys(problems) if item.place not in gaps]
    if problems or source.errors:
        lines = [f"{line}: {item}" if (line := source.line_of(item.place)) else str(item) for item in problems]
        lines = sorted([*source.errors, *lines], key=_line_number)
        raise ConfigError("\n".join([*lines[:MOST_ERRORS], *["There are more errors."] * (len(lines) > MOST_ERRORS)]))
    for monitor in spec.monitors:
        if reason := spec.reason_to_skip(monitor):
            log.warning("Gate %s skips the monitor %s: %s", spec.name, monitor.name, reason)
    spec._fingerprint = fingerprint.of_rules(spec, raw, [raw["rules"][index] for index, _ in rules])
    spec._variables = fingerprint.of_variables(variables, source.data, data)
    return spec


def _refuse_too_many(source: Document, rules: int) -> None:
    if rules > MOST_RULES:
        where = f"{line}: " if (line := source.line_of(("rules",))) else ""
        raise ConfigError(f"{where}rules: the gate has {rules:,} rules and monitors, and the limit is {MOST_RULES:,}")


def _contract(given: Any, data: Mapping[str, Any], problems: list[Problem]) -> Translation | None:
    if given is None:
        return None
    try:
        key = gates.ContractKey.model_validate(given)
        return gates.for_gate(read_contract(key.path), key, data)
    except ValidationError as error:
        problems += [Problem(("contract", *item.place), item.message) for item in problems_of(error, gates.ContractKey)]
    except ConfigError as error:
        problems.append(Problem(("contract",), str(error)))
    return None


def _line_number(message: str) -> tuple[str, int]:
    file, _, line = message.partition(": ")[0].rpartition(":")
    return (file, int(line)) if re.fullmatch(r"[0-9]{1,9}", line) else ("", 0)


def _per_column(entry: Any) -> list[Any]:
    """Expand an entry that gives `columns` to a single-column check into one entry for each column."""
    kind = CHECKS.get(str(entry.get("check"))) if isinstance(entry, dict) else None
    keys = kind.model_fields if kind else {}
    if "column" not in keys or "columns" in keys or "column" in entry or not entry.get("columns"):
        return [entry]
    shared, columns = {key: entry[key] for key in entry if key != "columns"}, entry["columns"]
    return [
        {**shared, "column": column, **({"name": f"{column}_{entry['name']}"} if entry.get("name") else {})}
        for column in (columns if isinstance(columns, list) else [columns])
    ]


def _rule(entry: Any, place: Place, problems: list[Problem]) -> Rule | None:
    if isinstance(entry, Rule):
        return entry
    if not isinstance(entry, dict):
        problems.append(Problem(place, "a rule is a mapping such as {check: not_null, column: id}"))
        return None
    check = str(entry.get("check", "expr" if "expr" in entry else ""))
    if check not in CHECKS:
        fault = f"unknown check {check!r}" if check else "a rule needs check or expr"
        problems.append(Problem((*place, "check"), f"{fault}. {nearest(check, CHECKS)}"))
        return None
    try:
        return CHECKS[check](**{str(key): value for key, value in entry.items() if key != "check"})
    except InvalidSettings as error:
        problems += [Problem((*place, *problem.place), problem.message) for problem in error.problems]
        return None


def _repeated_names(rules: Numbered) -> Iterator[Problem]:
    first: dict[str, int] = {}
    for index, rule in rules:
        if (other := first.get(rule.name.lower())) is not None:
            yield Problem(("rules", index), f"rules[{other}] is also named {rule.name}; give one a name of its own")
        first.setdefault(rule.name.lower(), index)


def _rule_names(spec: GateSpec) -> list[str]:
    """The gate's rules, and the built-in checks that are known before any data is read."""
    types = [f"{column}_type" for column in spec.schema_policy.columns]
    keys = ["merge_keys_not_null", "merge_keys_unique"] if spec.target and spec.target.keys else []
    return [*(rule.name for rule in (*spec.rules, *spec.monitors)), *types, *keys, "malformed_record"]


def _shared_addresses(spec: GateSpec) -> Iterator[Problem]:
    tables = {"target": spec.target, **{role: spec.side_table(role) for role in ("quarantine", "flagged", "runs")}}
    owners: dict[tuple[str, str | None], str] = {}
    for role, table in tables.items():
        if table and (owner := owners.setdefault(((table.table or "").lower(), table.path), role)) != role:
            yield Problem((role,), f"this is also the {owner} table; each needs its own")
    paths = {role: table.path for role, table in tables.items() if table and table.path}
    for (role, inner), (other, outer) in permutations(paths.items(), 2):
        if _on_disk(inner).startswith(f"{_on_disk(outer)}/"):
            yield Problem((role,), f"this path is inside the {other} table's folder; each needs a folder of its own")
    source, appends = spec.source, spec.target and spec.target.only_adds
    if source and appends and owners.get(((source.table or "").lower(), source.path)) == "target":
        yield Problem(("source",), "a gate cannot append to the table that is its source; use `audit` to judge it")


def _on_disk(path: str) -> str:
    return re.sub("^file:/+", "/", path)


def _excluded_keys(spec: GateSpec) -> Iterator[Problem]:
    for key in spec.target.keys if spec.target else ():
        if key.lower() in map(str.lower, spec.schema_policy.exclude):
            yield Problem(("schema", "exclude"), f"{key} is a merge key, so it must be written to the table")


def _sql_problems(value: Any, place: Place = ()) -> Iterator[Problem]:
    items: Any = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if key in ("expr", "where", "reference_where", "replace_where", "delete_when") and isinstance(item, str):
            if not past_a_limit(item) and (fault := syntax_error(item)):
                yield Problem((*place, key), fault)
        else:
            yield from _sql_problems(item, (*place, key))


def _unknown_references(data: Mapping[str, Any], rules: Numbered) -> Iterator[Problem]:
    # A file with neither key is used from Python, which may pass the references with each call.
    known = data.get("references") or {}
    if isinstance(known, dict) and (known or data.get("source")):
        for index, rule in rules:
            if (name := getattr(rule, "to", None)) and name not in known:
                yield Problem(("rules", index, "to"), f"no reference is named {name!r}. {nearest(name, known)}")
