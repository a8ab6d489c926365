"""What listeners hear of a run. A listener is a module with a function `listen(event)`, and cannot change the run."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from importlib import import_module

from spark_quality.config.models import GateSpec
from spark_quality.results import RunResult

log = logging.getLogger("spark_quality")

LISTENERS = [
    "spark_quality.alerts",
]


@dataclass(frozen=True)
class Started:
    spec: GateSpec
    kind: str
    run_id: str


@dataclass(frozen=True)
class Decided:
    """The verdict is known, and nothing has been written yet."""

    spec: GateSpec
    result: RunResult


@dataclass(frozen=True)
class Finished:
    """Every run that started ends with this event. So does a call that failed before its run could start."""

    spec: GateSpec
    result: RunResult
    stop_advice: str = ""


Event = Started | Decided | Finished


def emit(event: Event) -> None:
    for listener in LISTENERS:
        try:
            import_module(listener).listen(event)
        except Exception as error:  # Its message may hold a secret.
            log.warning("The listener %s failed on %s: %s", listener, type(event).__name__, type(error).__name__)
