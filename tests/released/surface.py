"""The public names, signatures, commands, options and gate file keys, as one line for each fact.

`make docs` adds the new lines to surface.txt. It removes none.
"""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel

FILE = Path(__file__).with_name("surface.txt")
MODULES = ("spark_quality", "spark_quality.rules", "spark_quality.testing", "spark_quality.expectations")


def listed():
    return set(FILE.read_text().splitlines())


def facts():
    from spark_quality.cli import app

    return {*_python(), *_results(), *_command("spark-quality", typer.main.get_command(app)), *_gate_file()}


def _python():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, label = getattr(module, name), f"python {module.__name__}.{name}"
            yield label
            if inspect.isfunction(value):
                yield from _parameters(label, value)
            elif inspect.isclass(value):
                yield from _class(label, value)


def _class(label, cls):
    if issubclass(cls, Exception):
        yield from (f"{label} is a {base.__name__}" for base in cls.__mro__[1:-2])
    elif issubclass(cls, BaseModel):
        yield from [f"{label} has the check {cls.check}"] if hasattr(cls, "check") else []
        shared = set(_keys("rule", import_module("spark_quality.rules.base").Rule))
        own = {line.replace("rule", f"rule {cls.__name__}", 1) for line in set(_keys("rule", cls)) - shared}
        yield from shared | own
    else:
        yield from _parameters(label, cls)
        for name in (name for name in vars(cls) if not name.startswith("_")):
            yield f"{label}.{name}"
            if inspect.isroutine(member := getattr(cls, name)):
                yield from _parameters(f"{label}.{name}", member)


def _parameters(label, function):
    parameters = (item for item in inspect.signature(function).parameters.values() if item.name != "self")
    for place, item in enumerate(parameters, 1):
        if item.kind is item.VAR_KEYWORD:
            yield f"{label} takes any keyword"
            continue
        yield f"{label}({item.name}) " + ("is required" if item.default is item.empty else f"= {item.default!r}")
        if item.kind is not item.KEYWORD_ONLY:
            yield f"{label}({item.name}) is argument {place}"


def _results():
    """Calls return these classes, so their fields are public although their modules are not."""
    import spark_quality as sq

    for module in sorted(Path(sq.__file__).parent.rglob("*.py")):
        for name in ("RowCounts", "RuleResult", "Drift", "Finding", "Parts", "Removed"):
            if f"\nclass {name}:" in module.read_text():
                parts = module.relative_to(Path(sq.__file__).parents[1]).with_suffix("").parts
                cls = getattr(import_module(".".join(parts)), name)
                yield from (f"result {name}.{field.name}" for field in dataclasses.fields(cls))


def _command(label, command):
    yield f"command {label}"
    arguments = [item for item in command.params if item.param_type_name == "argument"]
    for item in command.params:
        for name in [f"argument {arguments.index(item) + 1}"] if item in arguments else item.opts + item.secondary_opts:
            default = "is required" if item.required else f"= {item.default!r}"
            yield f"command {label} ({name}) {default}"
            yield from [f"command {label} ({name}) repeats"] if item.multiple or item.nargs < 0 else []
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{label} {name}", inner)


def _gate_file():
    from spark_quality.config.models import GateSpec
    from spark_quality.contracts.gates import ContractKey

    yield from _keys("key gate", GateSpec)
    yield from _keys("key gate.contract", ContractKey)


def _keys(label, model):
    model.model_rebuild()
    for name, field in model.model_fields.items():
        key = f"{label}.{field.alias or name}"
        if field.is_required():
            yield f"{key} is required"
        else:
            yield f"{key} = {field.default!r}" if field.default_factory is None else key
        yield from _values(key, field.annotation)


def _values(key, annotation):
    if get_origin(annotation) is Literal:
        yield from (f"{key} takes {value}" for value in get_args(annotation))
    elif get_args(annotation):
        yield from (line for part in get_args(annotation) for line in _values(key, part))
    elif inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield from _keys(key, annotation)


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(listed() | facts())))
