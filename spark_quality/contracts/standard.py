"""The parts of ODCS that say something about data. Other keys stay in `model_extra`.

These models take more than the standard's own, such as an `enum` of bare values, so that such a contract is enforced.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from open_data_contract_standard import model
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from spark_quality.contracts import validation
from spark_quality.errors import ConfigError
from spark_quality.settings import Name, Names, Place, keys_of, problems_of

DESCRIPTIVE = (
    *("id", "name", "description", "businessName", "tags"),
    *("authoritativeDefinitions", "customProperties", "deprecated", "synonyms"),
)


class Part(BaseModel):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)
    standard: ClassVar[type[BaseModel]]  # The standard's own model of this part.

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    def unknown(self) -> dict[str, Any]:
        """Keys that the standard does not have, which may be misspelt constraints."""
        known = (*DESCRIPTIVE, *keys_of(self.standard))
        return {key: value for key, value in (self.model_extra or {}).items() if key not in known}


class Relationship(Part):
    standard = model.Relationship

    type: str = "foreignKey"
    origin: Names = Field((), alias="from")
    to: Names


class Element(Part):
    id: Name | None = None
    name: Name = ""
    physical_name: Name | None = None
    logical_type: str | None = None
    physical_type: str | None = None
    properties: list[Property] = Field(default_factory=list)
    quality: list[dict[str, Any]] = Field(default_factory=list)
    relationships: list[Relationship] = Field(default_factory=list)

    @property
    def stored_name(self) -> str:
        return self.physical_name or self.name

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.name.lower(), self.stored_name.lower())


class Property(Element):
    standard = model.SchemaProperty

    classification: Any = None
    required: bool = False
    unique: bool = False
    primary_key: bool = False
    primary_key_position: int = -1
    partitioned: bool = False
    semantic_type: str | None = None
    logical_type_options: dict[str, Any] = Field(default_factory=dict)
    enum: list[Any] | None = None
    items: Property | None = None
    map: dict[str, Property] = Field(default_factory=dict)


class SchemaObject(Element):
    standard = model.SchemaObject

    name: Name


class ServiceLevel(Part):
    property: Name
    value: Any = None
    unit: str = ""
    element: str | None = None


class Contract(Part):
    standard = model.OpenDataContractStandard

    objects: list[SchemaObject] = Field(default_factory=list, alias="schema")
    sla_properties: list[ServiceLevel] = Field(default_factory=list)
    sla_default_element: str | None = None


def parse(data: Mapping[str, Any], line_of: Callable[[Place], str | None]) -> Contract:
    if data.get("kind") != "DataContract" or not re.fullmatch(r"v?3\.[0-2](\.\d+)?", str(data.get("apiVersion"))):
        wanted = "kind: DataContract and an apiVersion from v3.0.0 to v3.2"
        raise ConfigError(f"{line_of(('apiVersion',))}: this is not an ODCS contract with {wanted}")
    try:
        contract = Contract.model_validate(data)
    except ValidationError as error:
        raise ConfigError(
            "\n".join(f"{line_of(item.place)}: {item}" for item in problems_of(error, Contract))
        ) from None
    validation.warn_of_faults(data, line_of)
    return contract
