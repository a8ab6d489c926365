"""A gate file in the making, and what could not be put into it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from spark_quality.config import loading
from spark_quality.errors import ConfigError
from spark_quality.report.wording import printable

_LARGEST = 16 * 2**20


class Unsupported(Exception):
    """A test or check has no translation that keeps its meaning. The message says why."""


@dataclass
class Draft:
    """A gate file in the making.

    `keys` has the gate's keys other than `rules`. All text is literal: none of it becomes a variable.
    """

    keys: dict[str, Any]
    heading: str = ""
    rules: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)

    @contextmanager
    def translating(self, label: str) -> Iterator[None]:
        """Translate one test in the block, whole or not at all. If it fails, it is listed under its label."""
        before = len(self.rules)
        try:
            yield
        except (Unsupported, ConfigError) as error:
            del self.rules[before:]
            self.unsupported.append(f"{label}: {'; '.join(str(error).splitlines())}")
        except (OverflowError, RecursionError):
            del self.rules[before:]
            self.unsupported.append(f"{label}: it is nested too deeply, or has a number that is too large")

    def add(self, rule: Mapping[str, Any], comment: str = "") -> None:
        """Add a rule, leaving out keys that are None. A rule whose name is taken gets a number."""
        given = {key: value for key, value in rule.items() if value is not None}
        (built,) = loading.from_dict({"name": "draft", "rules": [literal(given)]}).rules
        taken, name, number = {known["name"].lower() for known, _ in self.rules}, built.name, 1
        while name.lower() in taken:
            name = f"{built.name}_{(number := number + 1)}"
        self.rules.append(({"name": name, **{key: given[key] for key in given if key != "name"}}, comment))

    def settings(self) -> dict[str, Any]:
        """The draft as the settings that `Gate.from_dict` takes."""
        return dict(literal({**self.keys, "rules": [rule for rule, _ in self.rules]}))

    def as_yaml(self) -> str:
        loading.from_dict(self.settings())
        lines = comments([self.heading] if self.heading else [])
        lines += comments(f"Not translated: {item}" for item in self.unsupported)
        lines += [dumped(self.keys, flow=False), "rules:" if self.rules else "rules: []"]
        for rule, comment in self.rules:
            lines += [*(f"  {line}" for line in comments([comment] if comment else [])), f"  - {dumped(rule)}"]
        return "\n".join(lines) + "\n"


def literal(value: Any) -> Any:
    """Keep `${...}` in imported text from being filled in, perhaps with a secret."""
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    return value.replace("${", "$${") if isinstance(value, str) else value


def comments(texts: Any) -> list[str]:
    return [f"# {printable(text)}" for text in texts]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dumped(value: Any, *, flow: bool = True) -> str:
    """A value as YAML text, on one line if `flow` is set."""
    style = {"default_flow_style": flow, "sort_keys": False, "allow_unicode": True, "width": 10**9}
    return str(yaml.dump(literal(value), Dumper=_Dumper, **style)).rstrip("\n")  # type: ignore[call-overload]


def text_of(path: str | os.PathLike[str]) -> str:
    try:
        if Path(path).stat().st_size > _LARGEST:
            raise ConfigError(f"{path} is larger than {_LARGEST >> 20} MB, the most that is imported.")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
