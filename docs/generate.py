"""Write the rule reference in rules.md, and gate.schema.json, from the classes. `make docs` runs this."""

import inspect
import json
import re
import types
from pathlib import Path
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from spark_quality import rules
from spark_quality.config.models import ColumnType, GateSpec
from spark_quality.contracts.gates import ContractKey
from spark_quality.monitors.settings import Monitor
from spark_quality.rules.base import BatchRule, Rule

DOCS = Path(__file__).parent
# The files of rules come in the order in which the package lists them, and each file's classes as it defines them.
FILES = list(dict.fromkeys(getattr(rules, name).__module__ for name in rules.__all__))
CLASSES = [getattr(rules, name) for name in rules.__all__ if name != "Custom"]
CLASSES.sort(key=lambda cls: (FILES.index(cls.__module__), inspect.getsourcelines(cls)[1]))
VARIABLE = {"type": "string", "pattern": r"\$\{"}
SCALAR = {"type": ["string", "number", "boolean"]}


def summary(cls):
    return " ".join(inspect.getdoc(cls).split())


def reference(batch):
    lines = ["| Check | Keys | Valid when |", "|---|---|---|"]
    for cls in (cls for cls in CLASSES if issubclass(cls, BatchRule) == batch):
        own = {key: field for key, field in cls.model_fields.items() if key not in Rule.model_fields}
        keys = sorted(own, key=lambda key: (key != "column", not own[key].is_required()))
        shown = ", ".join(f"**`{key}`**" if own[key].is_required() else f"`{key}`" for key in keys)
        lines.append(f"| `{cls.check}` | {shown} | {summary(cls)} |")
    return "\n".join(lines)


def shape(annotation):
    """Loose about scalars, since a variable can stand for any of them."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return shape(parts[0])
    if origin in (Union, types.UnionType):
        return {"anyOf": [{"type": "null"} if part is type(None) else shape(part) for part in parts]}
    if origin is Literal:
        return {"anyOf": [{"enum": list(parts)}, VARIABLE]}
    if origin is tuple:
        return {"anyOf": [{"type": "array", "items": shape(parts[0])}, shape(parts[0])]}
    if origin is dict:
        return {"type": "object", "additionalProperties": shape(parts[1])}
    if origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {"$ref": f"#/$defs/{define(annotation)}"}
    return SCALAR


DEFINITIONS = {}


def define(model):
    fields = {field.alias or key: field for key, field in model.model_fields.items() if key != "callback"}
    keys = {key: shape(field.annotation) for key, field in fields.items()}
    found = {"type": "object", "properties": keys, "additionalProperties": False}
    if issubclass(model, Rule):
        keys["check"] = {"const": model.check}
        required = [key for key, field in fields.items() if field.is_required() and key != "column"]
        found |= {"description": summary(model), "required": required + ["check"] * (model.check != "expr")}
        if "column" in keys:
            keys.setdefault("columns", shape(tuple[str, ...]))
    DEFINITIONS[model.__name__] = {"anyOf": [found, SCALAR]} if model is ColumnType else found
    return model.__name__


def schema():
    gate = DEFINITIONS.pop(define(GateSpec))
    gate["properties"]["extends"] = shape(tuple[str, ...])
    gate["properties"]["contract"] = {"anyOf": [SCALAR, shape(ContractKey)]}
    gate["properties"]["monitors"] = shape(tuple[Monitor | str, ...])
    gate["properties"]["rules"] = {"type": ["array", "null"], "items": {"anyOf": [shape(cls) for cls in CLASSES]}}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A spark-quality gate file", **gate}
    entries = ",\n".join(f"{json.dumps(name)}: {json.dumps(DEFINITIONS[name])}" for name in sorted(DEFINITIONS))
    return f'{json.dumps(head)[:-1]},\n"$defs": {{\n{entries}\n}}}}\n'


def pages():
    def table(match):
        return f"{match[1]}\n{reference(match[2] == 'batch')}\n{match[3]}"

    marked = r"(?s)(<!-- generated: (row|batch) rules -->).*?(<!-- end -->)"
    return {"rules.md": re.sub(marked, table, (DOCS / "rules.md").read_text()), "gate.schema.json": schema()}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_text(text)
