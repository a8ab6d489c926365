"""The gate key `contract`: lay a gate's own settings over those of its contract."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from spark_quality.contracts.translation import Translation
from spark_quality.errors import ConfigError
from spark_quality.rules.base import Action
from spark_quality.settings import Name, Settings

if TYPE_CHECKING:
    from spark_quality.contracts.standard import Contract

log = logging.getLogger("spark_quality")


class ContractKey(Settings):
    path: Name
    object: Name | None = None
    action: Action | None = None
    skip_unsupported: bool = False


def for_gate(contract: Contract, key: ContractKey, gate: Mapping[str, Any]) -> Translation:
    """Translate the contract's object for this gate. `gate` holds raw settings that have not been checked yet."""
    from spark_quality.contracts import odcs  # Most gates have no contract, and every command starts by importing this.

    target = gate["target"] if isinstance(gate.get("target"), dict) else {}
    table, keys = str(target.get("table", "")), target.get("keys") or []
    chosen = odcs.choose(contract, key.object, [table, table.rpartition(".")[2], str(gate.get("name"))])
    merge_keys = frozenset(str(name).lower() for name in (keys if isinstance(keys, list | tuple) else [keys]))
    out = odcs.translate(contract, chosen, Translation(key.action, "target" if target else None, merge_keys))
    listed = "".join(f"\n  - {gap}" for gap in out.gaps)
    if listed and not key.skip_unsupported:
        advice = "Write contract: {path: ..., skip_unsupported: true} to go on without them."
        raise ConfigError(f"these checks of {key.path} cannot be enforced:{listed}\n{advice}")
    if listed:
        log.warning("These checks of %s are not enforced:%s", key.path, listed)
    return out


def laid_over(added: Translation, gate: Mapping[str, Any]) -> dict[str, Any]:
    """The gate plus the contract's columns and references that it does not name itself. Malformed parts are kept."""

    def joined(theirs: Mapping[str, Any], own: Any) -> Any:
        if not isinstance(own, dict):
            return own
        taken = {str(name).lower() for name in own}
        return {**{name: theirs[name] for name in theirs if name.lower() not in taken}, **own}

    schema, references = gate.get("schema", {}), gate.get("references", {})
    if isinstance(schema, dict):
        schema = {**schema, "columns": joined(added.columns, schema.get("columns", {}))}
    if isinstance(references, dict):
        references = {**added.references, **references}
    own = gate.get("sensitive") or []
    sensitive = {"sensitive": [*(own if isinstance(own, list) else [own]), *added.sensitive]} if added.sensitive else {}
    return {**gate, "schema": schema, "references": references, **sensitive}
