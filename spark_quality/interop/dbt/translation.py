"""What a translator is handed, and how its rule gets the action and thresholds of the test."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache
from itertools import count
from typing import Any

from pydantic import ConfigDict, validate_call

from spark_quality.config.draft import Draft, Unsupported
from spark_quality.interop.dbt.arguments import enclosed
from spark_quality.interop.dbt.config import Config
from spark_quality.interop.dbt.tables import Tables, name_of
from spark_quality.rules.base import CHECKS, RowRule

Keys = dict[str, Any]
# Called as translator(test, **arguments). Its keyword parameters are the dbt test's, and their types are checked.
Translator = Callable[..., None]


class Test:
    """One use of a dbt test. `model` is the model's entry in the file, and `shared` the keys of all its rules."""

    def __init__(self, draft: Draft, tables: Tables, model: Keys, config: Config, shared: Keys, action: str) -> None:
        self.draft, self.tables, self.model, self.config = draft, tables, model, config
        self.shared, self.action = shared, action
        self.conditions = [config.where] if config.where else []
        self.references: Keys = dict(draft.keys.get("references", {}))
        self.notes: list[str] = []
        self.query_keys: Keys = {}  # Further keys of the test's `query` rules.

    def run(self, translator: Translator, arguments: Mapping[str, Any]) -> None:
        _checked(translator)(self, **{key: value for key, value in arguments.items() if value is not None})

    def narrow(self, condition: str | None) -> None:
        self.conditions += [condition] if condition else []

    def where(self) -> str | None:
        return _all(*self.conditions)

    def rows(self, condition: str | None = None) -> str:
        """SQL for the rows that the test sees."""
        return filtered("batch", _all(*self.conditions, condition))

    def reference(self, call: str, where: str | None = None) -> str | None:
        """Give the gate a reference and return its name, or return None if `call` names the model itself."""
        if (name := name_of(call)) in self.tables.own:
            self.notes.append("The model refers to itself; only the batch is looked at.")
            return None
        query = where and f"SELECT * FROM {self.tables.in_sql(name)} {where_clause(where)}"
        source = {"sql": query} if query else {"table": self.tables.table(name)}
        stem = re.sub(r"\W+", "_", name).strip("_").lower() + ("_where" if where else "")
        keys = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        return next(key for key in keys if key != "batch" and self.references.setdefault(key, source) == source)

    def add(self, rule: Keys | None, failures: str | None = None, *, counts_rows: bool = True) -> None:
        """Give the nearest rule, a query for the number that dbt holds against its thresholds, or both.

        The query stands in where there is no rule, or where the rule cannot keep a threshold. `counts_rows` says
        that dbt's number is that of the rows which break the rule.
        """
        levels = self.config.levels
        action, limit = next(iter(levels.items()))
        if rule and issubclass(CHECKS[rule["check"]], RowRule) and not (failures and action == "warn" and limit):
            self._add_for_rows(rule, failures, counts_rows=counts_rows)
        elif rule and not limit:
            self._put({**rule, "where": self.where(), "action": action})
        elif failures is None:
            raise Unsupported("this test has no count of failures for a threshold")
        else:
            for place, level in enumerate(levels):
                self._put_query(failures, level, f"_{level}" if place else "")

    def _add_for_rows(self, rule: Keys, failures: str | None, *, counts_rows: bool) -> None:
        levels, rule = self.config.levels, {**rule, "where": self.where()}
        limit = levels.get("stop")
        action = "warn" if limit is None or (limit and self.action == "stop") else self.action
        if action == "warn" and limit != 0 and self.config.warn_if:
            self.notes.append(f"dbt warns above {self.config.warn_if} failures; this rule warns from the first.")
        if limit and not counts_rows and failures:
            self._put({**rule, "action": action})
            self._put_query(failures, "stop", "_stop")
            return
        if limit and not counts_rows:
            self.notes.append("dbt counts repeated keys; stop_above counts their rows, so it stops sooner.")
        self._put({**rule, "action": action, "stop_above": limit or None})

    def _put_query(self, failures: str, action: str, suffix: str) -> None:
        query = {
            "check": "query",
            "sql": failures,
            **self.query_keys,
            "max": self.config.levels[action],
            "action": action,
        }
        self._put({**query, "name": self.shared["name"] + suffix})

    def _put(self, rule: Keys) -> None:
        keys = {"name": self.shared["name"], **rule, **{key: self.shared[key] for key in self.shared if key != "name"}}
        given = {key: value for key, value in keys.items() if value is not None and (key, value) != ("check", "expr")}
        if all(given != known for known, _ in self.draft.rules):  # A constraint is often a test as well.
            self.draft.add(given, " ".join(dict.fromkeys(self.notes)))
        self.notes = []


def where_clause(condition: str) -> str:
    """A WHERE clause. It ends in IS TRUE because Spark reads a bare `WHERE (active)` as an alias with a column list."""
    return f"WHERE {enclosed(condition)} IS TRUE"


def filtered(table: str, condition: str | None) -> str:
    return f"(SELECT * FROM {table} {where_clause(condition)})" if condition else table


def _all(*conditions: str | None) -> str | None:
    given = [condition for condition in conditions if condition]
    return " AND ".join(map(enclosed, given)) if given[1:] else next(iter(given), None)


@cache
def _checked(translator: Translator) -> Translator:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(translator)
