"""Tell people and programs how a run ended. Nothing here needs Spark, raises, or waits for an endpoint."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import partial

from spark_quality.alerts import advice, channels, messages
from spark_quality.alerts.outbox import OUTBOX, Parcel
from spark_quality.config.models import GateSpec
from spark_quality.report.wording import printable
from spark_quality.results import RunResult
from spark_quality.runs.events import Event, Finished

log = logging.getLogger("spark_quality")


def listen(event: Event) -> None:
    if isinstance(event, Finished):
        announce(event.spec, event.result, event.stop_advice)


def announce(spec: GateSpec, result: RunResult, stop_advice: str = "") -> None:
    """Queue one message for each alert that the result concerns. `stop_advice` replaces the usual step after a stop."""
    if not spec.alerts or result.dry_run or result.already_committed:
        return
    result = replace(result, violations=None, findings=())  # Both can hold values of rows.
    for index, alert in enumerate(spec.alerts):
        label = printable(f"alerts[{index}] of gate {spec.name}, run {result.run_id}")
        try:
            if message := messages.compose(alert, result, advice.Advice(spec, result, stop_advice)):
                parcel = Parcel(label, partial(channels.send, alert, message), urgent=result.status != "succeeded")
                OUTBOX.put(alert.to or alert.webhook or id(alert.callback), parcel)
        except Exception as error:
            log.warning("Not sent: %s: %s", label, type(error).__name__)
