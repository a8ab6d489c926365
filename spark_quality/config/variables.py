"""Fill in `${name}`, `${name:-default}` and `${env:NAME}`. `$${` stands for a literal `${`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from spark_quality.redaction import without_credentials
from spark_quality.settings import Place, Problem

_VARIABLE = re.compile(r"\$\$\{|\$\{(?P<env>env:)?(?P<name>[\w.-]+?)(?::-(?P<default>[^}]*))?\}")
_SECRET_KEYS = frozenset(("alerts", "options", "properties"))
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|cred|auth|key|salt|(?<![a-z])(sas|sig(nature)?)(?![a-z])", re.I)


def fill(value: Any, variables: Mapping[str, str], problems: list[Problem], place: Place = ()) -> Any:
    if isinstance(value, Mapping):
        return {key: fill(item, variables, problems, (*place, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fill(item, variables, problems, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    def lookup(match: re.Match[str]) -> str:
        name = match["name"]
        if name is None:
            return "${"
        found = (os.environ if match["env"] else variables).get(name, match["default"])
        if found is None:
            remedy = "set it in the environment" if match["env"] else f"pass --var {name}=... or variables="
            problems.append(Problem(place, f"{match[0]} has no value: {remedy}"))
            return match[0]
        return str(found)

    end = value.rfind("}") + 1  # No variable ends later, and a search for one there would take quadratic time.
    return _VARIABLE.sub(lookup, value[:end]) + value[end:].replace("$${", "${")


def shown(data: Mapping[str, Any], variables: Mapping[str, str]) -> dict[str, bool]:
    """The given variables that the settings use, and whether each may stand in a message, as no secret may."""
    found: dict[str, bool] = {}
    for place, text in _texts(data, ()) if variables else ():
        used = _VARIABLE.finditer(text[: text.rfind("}") + 1])
        if names := [match["name"] for match in used if match["name"] in variables and not match["env"]]:
            filled = fill(text, variables, [])
            bare = without_credentials(filled)
            for name in dict.fromkeys(names):
                value = variables[name]
                is_secret = _SECRET_NAME.search(name) or _SECRET_KEYS.intersection(place) or "?" in _url_in(value)
                found[name] = found.get(name, True) and not is_secret and bare.count(value) == filled.count(value)
    return found


def _url_in(value: str) -> str:
    return value.partition("://")[2]


def _texts(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from _texts(item, (*place, key))
