"""What the engine is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pyspark.sql import DataFrame

from spark_quality.config.models import GateSpec
from spark_quality.engine.lookups import Surroundings
from spark_quality.rules.base import Rule
from spark_quality.schema.stored import StoredTable


@dataclass(frozen=True)
class Overwrites:
    """The runs of replayed records, and the overwrites since the first of them, numbered in the order of landing."""

    turns: Mapping[str, int] = field(default_factory=dict)  # By the attempt that stored the records.
    conditions: Mapping[int, str] = field(default_factory=dict)  # The `replace_where` of each overwrite, or `true`.


@dataclass(frozen=True)
class Task:
    """What is to be judged, and how far the target has a say."""

    spec: GateSpec
    frame: DataFrame
    as_of: datetime
    surroundings: Surroundings
    rules: Sequence[Rule]
    numbered: bool = True  # Give each row a number. A lazy check has none, since a stream cannot.
    for_target: bool = False  # Fit the rows to the target's schema, constraints and mode.
    stored: StoredTable | None = None  # The target, if it exists.
    converts: bool = True  # Apply the renames and types under `schema`.
    from_quarantine: bool = False  # The rows are stored records, and bring the working columns in REPLAYED.
    overwrites: Overwrites = field(default_factory=Overwrites)
