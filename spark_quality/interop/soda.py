"""The checks of one dataset in a SodaCL file. A Soda 4 contract is handed on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from spark_quality.config import document
from spark_quality.config.draft import Draft, Unsupported, text_of
from spark_quality.errors import ConfigError
from spark_quality.interop import soda_checks, soda_contract
from spark_quality.interop.soda_values import condition, mapping
from spark_quality.settings import nearest

_SECTION = re.compile(r"(?P<kind>checks for|configurations for|filter) +(?P<dataset>.+?)(?: *\[(?P<part>.+)\])?")
_FOR_EACH = re.compile(r"for each (?:dataset|table) +\w+")
_FOR_READERS = ("identity", "attributes", "samples limit", "samples columns", "collect failed rows")


def translate(path: Path, wanted: str | None = None, action: str = "stop") -> Draft:
    """Translate one dataset's checks. `action` is for the rows that a check with a fail threshold counts."""
    if not re.search(r"checks for |for each |\bdataset\W? *:", text_of(path)):
        wanted = "it has neither a section such as `checks for orders` nor the key `dataset`"
        raise ConfigError(f"{path} is not a SodaCL file or a Soda contract: {wanted}.")
    read = document.read(path)
    if read.errors:
        raise ConfigError("\n".join(read.errors))
    if "dataset" in read.data:
        return soda_contract.translate(path, read.data, wanted, action)
    dataset = _choose(path, read.data, wanted)
    heading = f"The checks for {dataset} in {path.name}. Check the target's name."
    draft = Draft({"name": dataset, "target": {"table": dataset}}, heading)
    sections = [
        (found["kind"], found["part"], body)
        for key, body in read.data.items()
        if (found := _SECTION.fullmatch(key)) and _bare(found["dataset"]).lower() == dataset.lower()
    ]
    defined = {part: body for kind, part, body in sections if kind == "filter"}
    lists = [(part, body) for kind, part, body in sections if kind == "checks for"]
    for key, body in read.data.items():
        with draft.translating(key):
            if _FOR_EACH.fullmatch(key):
                lists += [(None, mapping(body).get("checks"))] if _includes(mapping(body), dataset) else []
            # `variables` is skipped: a check that reads one is listed as unsupported.
            elif not _SECTION.fullmatch(key) and key != "variables":
                raise Unsupported("this section holds no checks that a gate can run")
    shared: dict[str, dict[str, Any]] = {}
    configurations = [body for kind, _, body in sections if kind == "configurations for"]
    with draft.translating(f"configurations for {dataset}"):
        for key, value in (item for body in configurations for item in mapping(body).items()):
            setting, _, column = key.partition(" for ")
            if not column:
                raise Unsupported(f"{key} names no column")
            shared.setdefault(_bare(column).lower(), {})[setting] = value
    for part, entries in lists:
        for line, body in _checks(path, entries):
            with draft.translating(line):
                keys = {key: value for key, value in mapping(body).items() if key not in _FOR_READERS}
                filters = [mapping(defined.get(part)).get("where")] if part else []
                if None in filters:
                    raise Unsupported(f"this file does not define the filter {part}")
                filters += [keys.pop("filter")] if "filter" in keys else []
                check = soda_checks.Check(draft, keys, list(map(condition, filters)), shared, action)
                check.add(line)
    return draft


def _bare(name: str) -> str:
    return re.sub(r'["`]', "", name).strip()


def _choose(path: Path, sections: dict[str, Any], wanted: str | None) -> str:
    found = [match for key in sections if (match := _SECTION.fullmatch(key)) and match["kind"] == "checks for"]
    names = {name.lower(): name for match in found if (name := _bare(match["dataset"]))}
    if wanted is None and len(names) != 1:
        raise ConfigError(
            f"A gate has one table. Choose a dataset of {path} with --dataset{': ' * bool(names)}"
            f"{', '.join(names.values())}."
        )
    chosen = names.get(wanted.lower(), wanted) if wanted is not None else next(iter(names.values()))
    loops = [body for key, body in sections.items() if _FOR_EACH.fullmatch(key) and isinstance(body, dict)]
    if chosen.lower() not in names and not any(_includes(body, chosen) for body in loops):
        raise ConfigError(f"{path} has no checks for {chosen!r}. {nearest(chosen, names.values())}")
    if "${" in chosen:
        raise ConfigError(f"{path}: the dataset {chosen} is a variable; write its name in its place.")
    return chosen


def _includes(loop: dict[str, Any], dataset: str) -> bool:
    listed = loop.get("datasets", loop.get("tables"))
    matching = set()
    for entry in listed if isinstance(listed, list) else [listed]:
        pattern = re.sub(r"^(in|ex)clude +", "", str(entry).lower())
        if fnmatchcase(dataset.lower(), _bare(pattern).replace("%", "*")):
            matching.add(not str(entry).lower().startswith("exclude "))
    return matching == {True}


def _checks(path: Path, entries: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(entries, list):
        raise ConfigError(f"{path}: the checks should be a list, with a dash before each.")
    for entry in entries:
        if isinstance(entry, dict) and len(entry) > 1:
            first, second, *_ = entry
            raise ConfigError(f"{path}: indent {second!r} further, so that it stands under {first!r}.")
        yield next(iter(entry.items())) if isinstance(entry, dict) and entry else (str(entry), None)
