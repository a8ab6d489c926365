"""A gate file that enforces what the key `contract` would."""

from __future__ import annotations

from pathlib import Path

from spark_quality.config import loading
from spark_quality.config.draft import Draft
from spark_quality.contracts import odcs
from spark_quality.contracts.translation import Translation


def translate(path: Path, wanted: str | None = None) -> Draft:
    contract = loading.read_contract(path)
    table = odcs.choose(contract, wanted)
    found = odcs.translate(contract, table, Translation())
    keys = {"name": table.name, "target": {"table": table.stored_name}, "references": found.references}
    keys["schema"] = found.columns and {"columns": found.columns}
    keys["sensitive"] = found.sensitive
    return Draft(
        {key: value for key, value in keys.items() if value},
        f"From the contract {path.name}. Check the names of the tables.",
        [(rule, "") for rule in found.rules],
        list(map(str, found.gaps)),
    )
