"""Work out which readings to store when someone accepts the anomalies of one series."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from statistics import median

from spark_quality.monitors.series import Reading


def streak(readings: Sequence[Reading]) -> list[Reading]:
    """The anomalies with which a series ends, newest first."""
    return list(takewhile(lambda item: item.verdict == "anomalous", reversed(readings)))


def accepted(
    readings: Sequence[Reading], held: Collection[datetime], settled: Collection[datetime], *, once: bool
) -> list[Reading]:
    """The readings to store. `held` are the times of stopped batches, and `settled` those accepted before."""
    latest = [item for item in streak(readings) if item.at not in settled]
    stopped = [item for item in readings if item.verdict == "anomalous" and item.at in held and item.at not in settled]
    found = [replace(item, verdict="accepted") for item in dict.fromkeys((*latest, *stopped))]
    if latest and not once:
        value, expected = median(item.value or 0 for item in latest), median(item.expected or 0 for item in latest)
        at = latest[-1].at - datetime.resolution
        found.append(replace(latest[-1], verdict="level", at=at, value=value, expected=expected))
    return found
