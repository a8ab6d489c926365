"""Read YAML into plain values, and remember the line of each."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from spark_quality.config.limits import MOST_BYTES, Extent
from spark_quality.errors import ConfigError
from spark_quality.settings import Place

_QUOTE_IT = "inside {...} or [...] YAML gives commas and braces a meaning, so put the value in quotes"
_PLAIN_TAG = re.compile(r"tag:yaml\.org,2002:\w+")
_LIBYAML = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Document:
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[Place, str] = field(default_factory=dict)  # place -> "file:line"
    errors: list[str] = field(default_factory=list)
    inherited: list[Any] = field(default_factory=list)  # The entries of `sensitive` that were joined to a later list.
    shown: dict[str, bool] = field(default_factory=dict)  # Each variable in use, and whether a message may show it.

    def line_of(self, place: Place) -> str | None:
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), None)


def read(path: Path, extent: Extent | None = None) -> Document:
    """`extent` has what counts against the same limits already."""
    extent = extent or Extent()
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        extent.file_bytes += len(content)
        if extent.file_bytes > MOST_BYTES:
            raise ConfigError(f"{path}: the limit for a file together with its bases is {MOST_BYTES:,} bytes")
        root = _composed(content, extent, str(path))
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the gate file: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_syntax_message(path, error)) from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: this is not UTF-8 text; save the gate file as UTF-8") from None
    except (ValueError, OverflowError):
        raise ConfigError(f"{path}: not valid YAML: an escape or a directive holds a number out of range") from None
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError(f"{path}:1: a gate file is a mapping with keys such as name, target and rules")
    document = Document(lines={(): f"{path}:1"})
    document.data = _Reader(path, document).value(root, ())
    return document


def _composed(content: bytes, extent: Extent, file: str) -> Any:
    """libyaml is many times as fast. PyYAML's own parser takes a few more texts, and says more about a fault."""
    before = extent.characters, extent.values
    try:
        extent.add_yaml(yaml.parse(content, _LIBYAML), file)
        return yaml.compose(content, _LIBYAML)
    except (yaml.YAMLError, ValueError):
        extent.characters, extent.values = before
    extent.add_yaml(yaml.parse(content, yaml.SafeLoader), file)
    return yaml.compose(content, yaml.SafeLoader)


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    hint = ""
    if "flow" in str(error.context) and "got '{'" in problem:
        hint = f"; {_QUOTE_IT}"
    elif "escape" in problem:
        hint = "; put a value that has backslashes in single quotes"
    elif "'\\t'" in problem:
        hint = "; indent with spaces, not tabs"
    elif "mapping values" in problem:
        hint = "; check the indentation, and put a value that holds ': ' in quotes"
    return f"{path}:{error.problem_mark.line + 1 if error.problem_mark else 1}: not valid YAML: {problem}{hint}"


def _scalar(node: yaml.ScalarNode) -> Any:
    """Read a scalar. It is a number or boolean only if it prints back as typed: `NO`, `on`, `012`, `1.10` stay text."""
    text = node.value
    if node.style:
        return text
    if node.tag.endswith(":null"):
        return None
    if re.fullmatch(r"0|-?[1-9]\d{0,99}", text):
        return int(text)
    if re.fullmatch(r"-?\d+\.\d+", text) and repr(float(text)) == text:
        return float(text)
    return {"true": True, "false": False}.get(text, text)


@dataclass
class _Reader:
    path: Path
    document: Document

    def line(self, node: yaml.Node) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def value(self, node: yaml.Node, place: Place) -> Any:
        self.document.lines.setdefault(place, self.line(node))
        if not _PLAIN_TAG.fullmatch(node.tag):
            self.document.errors.append(
                f"{self.line(node)}: YAML tags are not allowed; quote a value that starts with !"
            )
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*place, index)) for index, item in enumerate(node.value)]
        return self.mapping(node, place)

    def mapping(self, node: Any, place: Place) -> dict[str, Any]:
        merged: list[dict[str, Any]] = []  # The first that has a key wins.
        own: dict[str, Any] = {}
        previous = None
        for key_node, value_node in node.value:
            key, line = str(key_node.value), self.line(key_node)
            if key_node.tag.endswith(":merge"):
                bases = self.value(value_node, (*place, key))
                for base in bases if isinstance(bases, list) else [bases]:
                    merged.append(base if isinstance(base, dict) else {key: base})
            elif node.flow_style and previous and value_node.value == "" and _cut(own[previous], key):
                self.document.errors.append(f"{line}: {previous}: the value is cut at a comma; {_QUOTE_IT}")
                own[previous] = f"{own[previous]},{key}"
            elif key in own:
                first = self.document.lines[(*place, key)].rpartition(":")[2]
                self.document.errors.append(f"{line}: {key}: this key is repeated; it first stands on line {first}")
            else:
                self.document.lines[(*place, key)] = line
                own[key], previous = self.value(value_node, (*place, key)), key
        return {key: value for part in (*reversed(merged), own) for key, value in part.items()}


def _cut(before: Any, after: str) -> bool:
    """Whether a key with no value is really the rest of the value before it, as in {type: decimal(12,2)}."""
    return isinstance(before, str) and (before.count("(") > before.count(")") or not after.isidentifier())
