"""One file for each write mode that `config/modes.py` lists.

Its function `write` makes the one commit that is the run, with the record's note and the marker.
"""

from __future__ import annotations

from importlib import import_module

from spark_quality.lake.delivery import TargetRows
from spark_quality.lake.record import RunRecord
from spark_quality.lake.table import Marker
from spark_quality.lake.target import TargetTable


def write(target: TargetTable, rows: TargetRows, record: RunRecord, marker: Marker | None) -> None:
    import_module(f"{__name__}.{target.settings.mode}").write(target, rows, record, marker)
