"""Find the rule that makes an attempt fail, by trying halves of the rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from spark_quality.engine.task import Task
from spark_quality.rules.base import Rule


def failure(task: Task, rules: Sequence[Rule], attempt: Callable[[Task], object]) -> Exception | None:
    try:
        attempt(replace(task, rules=rules))
    except Exception as error:
        return error
    return None


def culprit(task: Task, attempt: Callable[[Task], object]) -> Rule | None:
    rules = task.rules
    while len(rules) > 1:
        first = rules[: len(rules) // 2]
        rules = first if failure(task, first, attempt) else rules[len(first) :]
    return rules[0] if rules and failure(task, rules, attempt) else None
