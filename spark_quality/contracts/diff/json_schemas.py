"""The promises of a JSON Schema. A reference that leaves the file is compared by name, and never followed."""

from __future__ import annotations

from itertools import count
from typing import Any
from urllib.parse import unquote

from spark_quality.contracts.constraints import BOUNDS, COUNTS
from spark_quality.contracts.diff.changes import Promises

_MOST_PARTS = 200_000  # Types that are used several times each can make a small file expand without end.
_RANGES = {**COUNTS, "between": BOUNDS, "property count": {"minProperties": "min", "maxProperties": "max"}}
_ANNOTATIONS = """$schema $id id $comment $defs $anchor definitions title description default examples deprecated
    readOnly writeOnly"""


def _below(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def promises(root: Any) -> Promises:
    found, calls = Promises(exact_case=True), count()

    def declare(path: str, kinds: set[str]) -> None:
        found.fields[path] = found.fields.get(path, frozenset()) | kinds
        if next(calls) > _MOST_PARTS:
            raise ValueError(f"it expands to more than {_MOST_PARTS:,} parts")

    def walk(given: Any, path: str, open_refs: tuple[str, ...]) -> None:
        node = dict({"type": "nothing"} if given is False else {} if given is True else given)
        declare(path, set())
        if (pointer := str(node.get("$ref"))).startswith("#/") and pointer not in open_refs:
            walk(_resolved(root, node.pop("$ref")), path, (*open_refs, pointer))
        for part in node.pop("allOf", ()):
            walk(part, path, open_refs)
        for word in ("anyOf", "oneOf"):
            kinds = [part["type"] for part in node.get(word, ()) if _is_bare_type(part)]
            others = [part for part in node.get(word, ()) if not _is_bare_type(part)]
            if len(others) <= (set(kinds) == {"null"}):  # A union of types, or a nullable schema.
                for part in node.pop(word, ()):
                    walk(part, path, open_refs)
        kinds = node.pop("type", [])
        declare(path, {kinds} if isinstance(kinds, str) else set(kinds))
        for name, part in node.pop("properties", {}).items():
            walk(part, _below(path, name), open_refs)
        if isinstance(node.get("items"), dict):
            walk(node.pop("items"), f"{path}[]", open_refs)
        found.rules += [{"check": "required", "column": _below(path, name)} for name in node.pop("required", ())]
        found.rules += [{**rule, "column": path} for rule in _keywords(node)]
        for key in (key for key in node if key not in _ANNOTATIONS.split() and not key.startswith("x-")):
            found.others.setdefault(f"{path} {key}".strip(), []).append(_inlined(root, node[key], open_refs))

    walk(root, "", ())
    return found


def _is_bare_type(node: Any) -> bool:
    return (
        isinstance(node, dict) and node.keys() - set(_ANNOTATIONS.split()) == {"type"} and isinstance(node["type"], str)
    )


def _resolved(root: Any, pointer: str) -> Any:
    for step in unquote(pointer).split("/")[1:]:
        if isinstance(root, list):
            root = dict(zip(map(str, range(len(root))), root, strict=True))
        root = root[step.replace("~1", "/").replace("~0", "~")]
    return root


def _inlined(root: Any, value: Any, open_refs: tuple[str, ...]) -> Any:
    """A value with the definitions that it uses, so that a change in one of those shows."""
    used: dict[str, Any] = {}
    waiting = [value]
    while waiting:
        part = waiting.pop()
        pointer = part.get("$ref") if isinstance(part, dict) else None
        if isinstance(pointer, str) and pointer.startswith("#/") and pointer not in (*used, *open_refs):
            used[pointer] = _resolved(root, pointer)
            waiting.append(used[pointer])
        waiting += part.values() if isinstance(part, dict) else part if isinstance(part, list) else []
    return [value, used] if used else value


def _keywords(node: dict[str, Any]) -> list[dict[str, Any]]:
    """Take from the node the keywords whose direction of change can be told."""
    for side in ("Minimum", "Maximum"):  # In draft 4, the exclusive bounds are booleans.
        if isinstance(node.get(f"exclusive{side}"), bool) and node.pop(f"exclusive{side}"):
            node[f"exclusive{side}"] = node.pop(side.lower())
    rules = []
    for check, names in _RANGES.items():
        if limits := {names[key]: node.pop(key) for key in names if key in node}:
            rules.append({"check": check, **limits})
    if "const" in node or "enum" in node:
        rules.append({"check": "in_set", "values": [node.pop("const")] if "const" in node else list(node.pop("enum"))})
    rules += [{"check": key, key: node.pop(key)} for key in ("pattern", "format", "multipleOf") if key in node]
    for key, strict, check in (
        ("uniqueItems", True, "unique items"),
        ("additionalProperties", False, "no other fields"),
    ):
        if isinstance(node.get(key), bool) and node.pop(key) is strict:
            rules.append({"check": check})
    return rules
