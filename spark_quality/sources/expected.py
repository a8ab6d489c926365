"""The columns that a gate expects of its source, by which a header is told from a first row."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spark_quality.config.models import GateSpec
from spark_quality.errors import ConfigError
from spark_quality.schema.stored import fills_itself
from spark_quality.schema.working_columns import is_ours
from spark_quality.sql.reading import column_paths

if TYPE_CHECKING:
    from pyspark.sql.types import StructField


def named_columns(spec: GateSpec) -> set[str]:
    """The columns that a gate file names, in lower case."""
    policy, target = spec.schema_policy, spec.target
    labels = [*policy.columns, *policy.exclude, *policy.renames, *policy.renames.values(), *spec.sensitive]
    labels += [name for rule in spec.rules for name in rule._reads()]
    labels += [name for monitor in spec.monitors for name in (monitor.column, *monitor.segment_by) if name]
    texts = [column.expr for column in policy.columns.values()] + [monitor.expr for monitor in spec.monitors]
    if target:
        labels += [*target.keys, *target.order_by, *target.partition_by, *target.cluster_by]
        texts += [target.replace_where, target.delete_when]
    labels += [path[0] for text in texts if text for path in column_paths(text)]
    return {part.lower().strip("`") for label in labels for part in (label, re.split(r"[.\[]", label)[0])}


@dataclass(frozen=True)
class Expected:
    """All names are in lower case."""

    named: frozenset[str] = frozenset()  # The gate or its target names these columns.
    usual: frozenset[str] = frozenset()  # A whole batch has these.
    is_private: bool = False  # The gate has sensitive columns, so no message may quote a row.
    on_new_column: str = "stop"

    @classmethod
    def of(cls, spec: GateSpec, stored: Iterable[StructField]) -> Expected:
        policy, fields = spec.schema_policy, {field.name.lower(): field for field in stored}
        usual = {name for name, field in fields.items() if not fills_itself(field) and not is_ours(name)}
        usual |= {name.lower() for name in policy.columns}
        usual -= {name.lower() for name, column in policy.columns.items() if column.optional or column.expr}
        usual -= {name.lower() for pair in policy.renames.items() for name in pair}
        named = frozenset({*fields, *named_columns(spec)})
        return cls(named, frozenset(usual), bool(spec.sensitive), policy.on_new_column)

    def is_no_header(self, names: Iterable[str]) -> bool:
        """Whether these column names are so unlike the expected ones that they may be a row's values.

        A gate that has nothing to hide, and stops at a new column, reports them as drift instead.
        """
        found = {name.lower() for name in names if name}
        if not self.is_private:
            return self.on_new_column != "stop" and bool(self.usual) and not found & self.named
        # One match proves little: the first row may have the value `email` in its column `channel`.
        mostly_new = 2 * len(found - self.named) > len(found)
        return mostly_new and (not found & self.named or 2 * len(self.usual - found) > len(self.usual))

    def no_header(self, subject: str) -> ConfigError:
        return ConfigError(
            f"{subject} seems to have no header: its first line lacks the columns that the gate expects. Add the "
            "header, or set the option header: false, or skipRows if a title stands above it. If that line is the "
            "header, declare its new columns under schema.columns"
        )
