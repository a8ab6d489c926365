"""What to do after a run, with commands that can be pasted. A gate from Python gets calls in their place."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from spark_quality.config.alerts import Event
from spark_quality.config.models import GateSpec
from spark_quality.results import RunResult


@dataclass(frozen=True)
class Advice:
    spec: GateSpec
    result: RunResult
    after_a_stop: str = ""  # It replaces the usual step.

    def after(self, events: tuple[Event, ...]) -> str:
        text = " ".join(self._steps(events))
        if (secrets := self.spec._origin.secrets) and "`spark-quality " in text:
            text += f" Add --var for {', '.join(secrets)}: a value that may be a secret is left out."
        return text

    def _steps(self, events: tuple[Event, ...]) -> Iterator[str]:
        result = self.result
        if result.status == "failed":
            yield "Mend the cause and start the job again."
        elif result.kind == "monitor":
            again = self._step("monitor check", "check_monitors(spark)", *self._clock())
            yield f"See whether the pipeline has run, and what it loaded. Then check with {again}."
        elif result.kind == "audit":
            yield f"The table is unchanged. Mend it or the gate, and check with {self._step('audit', 'audit(spark)')}."
        elif result.status == "stopped":
            yield "No data was written."
            yield self.after_a_stop or f"See why with {self._dry_run()}, mend the data or the gate, and retry."
        else:
            if "drift" in events:
                yield "See whether the source was meant to change, and whether the gate's `schema` settings still fit."
            if result.rows.quarantined:
                yield f"See the quarantined rows with {self._step('quarantine list', 'quarantined(spark)')}."
                yield f"Once the cause is mended, write them with {self._step('quarantine replay', 'replay(spark)')}."
            elif "rule_failed" in events:
                yield f"The run has landed. See what broke the rules with {self._dry_run()}."
        if "anomaly" in events:
            yield f"If the new level is right, say so with {self._step('monitor accept', 'accept_anomalies(spark)')}."

    def _dry_run(self) -> str:
        if self.spec.source is None or self.spec.source.kafka:  # The command would have no batch to read.
            return "`gate.dry_run(df)`"
        return self._step("run", "dry_run(df)", *self._clock(), "--dry-run")

    def _clock(self) -> tuple[str, str]:
        return "--as-of", self.result.as_of.isoformat()

    def _step(self, command: str, call: str, *options: str) -> str:
        origin = self.spec._origin
        if origin.file is None:
            return f"`gate.{call}`"
        variables = [word for name, value in origin.variables.items() for word in ("--var", f"{name}={value}")]
        return f"`spark-quality {command} {shlex.join([origin.file, *variables, *options])}`"
