"""Convert a value of any depth to another type. Struct fields are matched by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spark_quality import sql
from spark_quality.schema import types
from spark_quality.schema.values import Converted, convert


def reshape(value: str, source: Any, target: Any, formats: Sequence[str] = (), depth: int = 0) -> Converted | None:
    """Convert the SQL `value` to the target type, or return None where the types have no conversion.

    A field that the source lacks is NULL, and a field that only the source has is left out.
    """
    if sql.type_name(source) == sql.type_name(target):
        return Converted(value, None)
    if sql.kind(source) == "void":
        return Converted(sql.null(target), None)
    if types.is_empty_object(source) and sql.kind(target) in ("struct", "string"):
        fields = {name: sql.null(dtype) for name, dtype in types.children(target).items()}
        return Converted(f"IF({value} IS NULL, NULL, {sql.struct(fields) if fields else sql.text('{}')})", None)
    if not types.same_container(source, target):
        if sql.kind(source) in sql.CONTAINERS or sql.kind(target) in sql.CONTAINERS:
            return None
        return convert(value, source, target, formats)
    if sql.kind(source) == "struct":
        return _struct(value, source, target, depth)
    if sql.kind(source) == "array":
        return _array(value, source.elementType, target.elementType, depth)
    return _map(value, source, target, depth)


def _struct(value: str, source: Any, target: Any, depth: int) -> Converted | None:
    own, names = types.children(source), types.spellings(source)
    fields, faults = {}, []
    for name, wanted in types.children(target).items():
        if (mine := names.get(name.lower())) is None:
            fields[name] = sql.null(wanted)
            continue
        if (part := reshape(f"{value}.{sql.name(mine)}", own[mine], wanted, (), depth)) is None:
            return None
        fields[name] = part.value
        if part.fault:
            faults.append(f"concat({sql.text(f'has a field {name} that ')}, {part.fault})")
    return Converted(f"IF({value} IS NULL, NULL, {sql.struct(fields)})", first_fault(faults))


def _array(value: str, source: Any, target: Any, depth: int) -> Converted | None:
    element = f"_dq_e{depth}"
    if (part := reshape(element, source, target, (), depth + 1)) is None:
        return None
    fault = part.fault and f"concat('has an element that ', array_min(transform({value}, {element} -> {part.fault})))"
    return Converted(f"transform({value}, {element} -> {part.value})", fault)


def _map(value: str, source: Any, target: Any, depth: int) -> Converted | None:
    keys = _array(f"map_keys({value})", source.keyType, target.keyType, depth)
    values = _array(f"map_values({value})", source.valueType, target.valueType, depth)
    if keys is None or values is None:
        return None
    rebuilt = f"map_from_arrays({keys.value}, {values.value})"
    if sql.type_name(source.keyType) == sql.type_name(target.keyType):
        return Converted(rebuilt, values.fault)
    clash = f"IF(size(array_distinct({keys.value})) < size({value}), 'has keys that become equal', NULL)"
    broken = first_fault([keys.fault, clash])
    return Converted(f"IF({broken} IS NULL, {rebuilt}, NULL)", first_fault([broken, values.fault]))


def first_fault(faults: Sequence[str | None]) -> str | None:
    found = [fault for fault in faults if fault]
    return f"coalesce({', '.join(found)})" if found[1:] else next(iter(found), None)
