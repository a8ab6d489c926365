"""A profile as a gate file. Each line that is commented out can be switched on by deleting its `# `."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from spark_quality.config.draft import comments, dumped
from spark_quality.profiling import personal
from spark_quality.profiling.column_types import typing_of
from spark_quality.profiling.facts import Profile
from spark_quality.profiling.suggestions import Suggestion, suggest
from spark_quality.report.wording import counted
from spark_quality.schema.stored import COLUMN_MAPPING

_WIDTH = 112


@dataclass
class GateFile:
    lines: list[str] = field(default_factory=list)
    defects: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def say(self, comment: str, depth: int = 0, *, defect: bool = False) -> None:
        if defect:
            self.defects.append(comment)
        wrapped = textwrap.wrap("Likely defect: " * defect + comment, _WIDTH, break_on_hyphens=False)
        self.lines += ["  " * depth + line for line in comments(wrapped)]

    def put(self, text: str, depth: int = 0, *, on: bool = True) -> None:
        self.lines += ["  " * depth + ("" if on else "# ") + line for line in text.split("\n")]


def compose(profile: Profile, name: str, source: Mapping[str, Any], target: str, *, is_csv: bool) -> GateFile:
    file = GateFile()
    rows = counted(profile.rows - profile.malformed, "row")
    file.say(f"Suggested by spark-quality init from {rows}. They pass the types and rules that are on.")
    file.say("These are guesses from one batch: keep what is true of every batch, and choose each rule's action.")
    file.say('To switch on a line that is commented out, delete its "# ".')
    file.put(_entry("name", name))
    _source(file, profile, source, is_csv)
    file.put(f"\ntarget:\n  {_entry('path', target)}")
    if profile.needs_column_mapping:
        file.say("Delta needs this for names with a space or one of ,;{}()=", 1)
        file.put(_entry("properties", {COLUMN_MAPPING: "name"}), 1)
    if profile.malformed:
        file.put("")
        found = f"{counted(profile.malformed, 'malformed line')}, which a run quarantines under malformed_record."
        file.say(found, defect=True)
        file.say("To stop a run that turns away any row:")
        file.put("stop_above: 0", on=False)
    if sensitive := [column.label for column in profile.columns if personal.is_sensitive(column)]:
        file.put("")
        file.say("These look personal, so their values are masked in reports and listings.")
        file.put(_entry("sensitive", sensitive))
    _schema(file, profile)
    _rules(file, suggest(profile))
    return file


def _entry(key: str, value: Any) -> str:
    """A key of a block, with its value on the same line."""
    if isinstance(value, str):
        return dumped({key: value}, flow=False)
    return dumped({key: 0}, flow=False).removesuffix("0") + dumped(value)


def _source(file: GateFile, profile: Profile, source: Mapping[str, Any], is_csv: bool) -> None:
    file.put("\n" + dumped({"source": source}, flow=False))
    markers: Counter[str] = sum((column.markers for column in profile.columns), Counter())
    options = source.get("options", {})
    if markers and is_csv and "nullvalue" not in map(str.lower, options):
        marker, depth = max(markers, key=markers.__getitem__), 2 if options else 1
        again = f"run init again with --option 'nullValue={marker}' before the first run."
        file.say(f"{marker} may stand for NULL. If so, {again}", depth, defect=True)
        line = _entry("nullValue", marker) if options else _entry("options", {"nullValue": marker})
        file.put(line, depth, on=False)


def _schema(file: GateFile, profile: Profile) -> None:
    typings = {column.label: typing_of(column) for column in profile.columns if not column.nested}
    if not any(typing.choices for typing in typings.values()):
        return
    file.put("")
    file.say("The first run creates the table with these types. A column whose type is commented out stays text.")
    file.say("A value that does not convert quarantines its row.")
    file.put("schema:\n  columns:", on=any(typing.on for typing in typings.values()))
    for label, typing in typings.items():
        if typing.comment:
            file.say(f"{label}: {typing.comment}", 2, defect=typing.defect)
        for choice in typing.choices:
            file.put(_entry(label, choice if "formats" in choice else choice["type"]), 2, on=typing.on)


def _rules(file: GateFile, suggestions: list[Suggestion]) -> None:
    file.put("")
    file.say("A row that breaks a rule is quarantined. With action: warn it is written, and counted.")
    file.put("rules:")
    said = None
    for item in _joined(sorted(suggestions, key=lambda item: (not item.on, not item.defect))):
        if item.comment != said:
            file.lines += [""] if said else []
            file.say(said := item.comment, 1, defect=item.defect)
        file.put(f"- {dumped(item.rule)}", 1, on=item.on)


def _joined(suggestions: list[Suggestion]) -> Iterator[Suggestion]:
    """Join rules that differ only in their column into one line, as far as the line has room."""
    alike: dict[str, dict[str, list[Suggestion]]] = {}
    for item in suggestions:
        alike.setdefault(item.comment, {}).setdefault(dumped(_for_all(item, [])), []).append(item)
    for waiting in (items for by_rule in alike.values() for items in by_rule.values()):
        while waiting:
            columns, count = [item.rule["column"] for item in waiting], 1
            while count < len(waiting) and len(dumped(_for_all(waiting[0], columns[: count + 1]))) <= _WIDTH:
                count += 1
            yield replace(waiting[0], rule=_for_all(waiting[0], columns[:count])) if count > 1 else waiting[0]
            del waiting[:count]


def _for_all(item: Suggestion, columns: list[str]) -> dict[str, Any]:
    rule = dict(("columns", columns) if key == "column" else (key, value) for key, value in item.rule.items())
    if "name" in rule:
        rule["name"] = item.rule["name"].removeprefix(f"{item.rule['column']}_")
    return rule
