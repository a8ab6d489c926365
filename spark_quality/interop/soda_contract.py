"""Read a Soda 4 contract."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from spark_quality.config.draft import Draft, Unsupported
from spark_quality.errors import ConfigError
from spark_quality.interop.soda_contract_checks import FOR_READERS, Check, Keys, listed, table_of
from spark_quality.interop.soda_values import mapping
from spark_quality.settings import as_text

_VARIABLE = re.compile(r"\$\{ *var\.(\w+) *\}")


def translate(path: Path, given: Keys, wanted: str | None, action: str) -> Draft:
    variables = given["variables"] if isinstance(given.get("variables"), dict) else {}
    defaults = {name: keys.get("default") for name, keys in variables.items() if isinstance(keys, dict)}
    contract = _filled(given, {name: value for name, value in defaults.items() if isinstance(value, str | int | float)})
    try:
        name, table = table_of(contract["dataset"])
        columns = [mapping(column) for column in listed(contract, "columns")]
        if not all(isinstance(column.get("name"), str | int) for column in columns):
            raise Unsupported("each column needs a name")
        checks = [(column, entry) for column in columns for entry in listed(column, "checks")]
        checks += [({}, entry) for entry in listed(contract, "checks")]
    except Unsupported as error:
        raise ConfigError(f"{path}: {error}.") from None
    if wanted and wanted.lower() not in (name.lower(), table.lower(), contract["dataset"].lower()):
        raise ConfigError(f"{path} is the contract of {name}, and has no checks for {wanted!r}.")
    heading = (
        f"The contract in {path.name}. Check the target's name.{' Variables have their defaults.' * bool(defaults)}"
    )
    draft = Draft({"name": name, "target": {"table": table}}, heading)
    known = ("dataset", "filter", "variables", "columns", "checks", *FOR_READERS)
    draft.unsupported += [f"{key}: this section has no translation" for key in contract if key not in known]
    for column, entry in checks:
        if not isinstance(entry, str | dict) or (isinstance(entry, dict) and len(entry) != 1):
            raise ConfigError(f"{path}: a check should be one name, with its settings indented under it.")
        ((kind, body),) = entry.items() if isinstance(entry, dict) else [(entry, None)]
        with draft.translating(f"{kind} on {column['name']}" if column else kind):
            keys = {key: value for key, value in mapping(body).items() if key not in FOR_READERS and value is not None}
            filters = [text for text in (contract.get("filter"), keys.pop("filter", None)) if text is not None]
            Check(draft, keys, column, filters, action).add(kind, columns)
    return draft


def _filled(value: Any, defaults: Keys) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, defaults) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, defaults) for item in value]
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda use: as_text(defaults.get(use[1], use[0])), value)
