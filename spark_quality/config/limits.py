"""How large a gate may be. docs/limits.md states these figures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from spark_quality.errors import ConfigError

MOST_BYTES = 5_000_000
MOST_VALUES = 200_000
MOST_LEVELS = 64
MOST_BASES = 100
MOST_RULES = 5_000
MOST_COLUMNS = 5_000


@dataclass
class Extent:
    """What a document holds so far, together with its bases. An alias counts as all that it stands for."""

    file_bytes: int = 0
    characters: int = 0
    values: int = 0

    def add(self, characters: int, values: int, levels: int) -> str | None:
        """Count more, and say which limit that passes."""
        self.characters += characters
        self.values += values
        if levels > MOST_LEVELS:
            return f"lists and mappings are nested more than {MOST_LEVELS} deep, which is the limit"
        if self.values > MOST_VALUES or self.characters > MOST_BYTES:
            most = f"{MOST_VALUES:,} keys and values" if self.values > MOST_VALUES else f"{MOST_BYTES:,} characters"
            return f"there are more than {most}, which is the limit; bases and each use of a shared value count too"
        return None

    def add_yaml(self, events: Iterable[Any], file: str) -> None:
        """Count a document as it is parsed, so that nothing is built or expanded before it is known to fit."""
        # The characters, values and levels that each anchor stands for, or None until its value has ended.
        anchors: dict[str | None, tuple[int, int, int] | None] = {}
        opened: list[tuple[str | None, int, int]] = []  # Each open list or mapping: its anchor, and the counts before.
        deepest = [0]  # The deepest level so far in the document, and in each of those.
        for event in events:
            if isinstance(event, yaml.ScalarEvent):
                size = anchors[event.anchor] = (len(event.value), 1, 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, self.characters, self.values))
                deepest.append(0)
                size, anchors[event.anchor] = (0, 1, 0), None
            elif isinstance(event, yaml.CollectionEndEvent):
                (anchor, characters, values), level = opened.pop(), deepest.pop()
                anchors[anchor] = (self.characters - characters, self.values - values, level - len(opened))
                deepest[-1] = max(deepest[-1], level)
                continue
            elif isinstance(event, yaml.AliasEvent) and event.anchor in anchors:
                if (named := anchors[event.anchor]) is None:
                    raise ConfigError(f"{file}: an alias refers to itself")
                size = named
            else:
                continue
            deepest[-1] = max(deepest[-1], len(opened) + size[2])
            if fault := self.add(size[0], size[1], deepest[-1]):
                raise ConfigError(f"{file}:{event.start_mark.line + 1}: {fault}")

    def copied(self, value: Any, levels: int = 0) -> Any:
        """Count Python values, which can share parts and hold themselves too, and copy them as dicts and lists."""
        is_nested = isinstance(value, Mapping | list | tuple)
        if fault := self.add(len(value) if isinstance(value, str) else 0, 1, levels + is_nested):
            raise ConfigError(f"In the gate's settings, {fault}.")
        if isinstance(value, Mapping):
            self.values += len(value)
            return {key: self.copied(item, levels + 1) for key, item in value.items()}
        return [self.copied(item, levels + 1) for item in value] if is_nested else value
