"""Rules on the form of a text."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, model_validator

from spark_quality import sql
from spark_quality.rules.base import ColumnRule, Scope
from spark_quality.rules.values import as_string, whole_match
from spark_quality.settings import Names, TypeName

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

__all__ = ["Email", "IpAddress", "ParsesAs", "Url", "Uuid", "ValidJson"]

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = "[0-9A-Fa-f]{1,4}"
_LAST_TWO = f"(?:{_GROUP}:{_GROUP}|{_IPV4})"
# `::` stands for at least one group, so the more groups follow it, the fewer may come before.
_AFTER_GAP = ["", _GROUP, *(f"(?:{_GROUP}:){{{count}}}{_LAST_TWO}" for count in range(6))]
_BEFORE_GAP = [*(f"(?:{_GROUP}(?::{_GROUP}){{0,{most}}})?" for most in range(6, -1, -1)), ""]
_SHORTENED = (f"{before}::{after}" for before, after in zip(_BEFORE_GAP, _AFTER_GAP, strict=True))
_IPV6 = "|".join([f"(?:{_GROUP}:){{6}}{_LAST_TWO}", *_SHORTENED])
_LABEL = r"(?!-)[\p{L}\p{M}\p{N}-]{1,63}+(?<!-)"
_ATOM = r"[\p{L}\p{M}\p{N}!#$%&'*+/=?^_`{|}~-]++"
_PORT = r"6553[0-5]|655[0-2]\d|65[0-4]\d\d|6[0-4]\d{3}|[1-5]?\d{1,4}"
_STRICT_JSON = sql.options({"allowSingleQuotes": "false", "allowNonNumericNumbers": "false"})


class _Pattern(ColumnRule):
    @abstractmethod
    def _pattern(self) -> str: ...

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return whole_match(as_string(value, dtype), self._pattern())


class Email(_Pattern):
    """The text is an address such as `a+b@example.com`, in any script, with a dot in its domain and no quotes."""

    check: ClassVar[str] = "email"

    def _pattern(self) -> str:
        return rf"(?=.{{1,254}}\z)(?=[^@]{{1,64}}@){_ATOM}(?:\.{_ATOM})*@(?:{_LABEL}\.)+(?!\d+\z|.\z){_LABEL}"

    def _sentence(self) -> str:
        return f"{self.column} must be an email address"


class Url(_Pattern):
    """The text is an absolute URL with a host and no white space. `schemes` defaults to http and https."""

    check: ClassVar[str] = "url"

    schemes: Names = Field(("http", "https"), min_length=1)

    def _pattern(self) -> str:
        scheme = "|".join(rf"\Q{name}\E" for name in self.schemes)
        name = rf"(?![\d.]++(?:[:/?#]|\z)){_LABEL}(?:\.{_LABEL}){{0,126}}\.?"
        rest = r'(?:[/?#][^\s\p{Z}\p{Cc}<>"\\]*+)?'
        return rf"(?i:{scheme})://(?:[^\s/?#@]++@)?(?:{_IPV4}|\[(?:{_IPV6})\]|{name})(?::(?:{_PORT}))?{rest}"

    def _sentence(self) -> str:
        return f"{self.column} must be a URL ({', '.join(self.schemes)})"


class Uuid(_Pattern):
    """The text is a UUID with its hyphens, in either case, and of one `version` if that is given."""

    check: ClassVar[str] = "uuid"

    version: int | None = Field(None, ge=1, le=8)

    def _pattern(self) -> str:
        version, variant = (str(self.version), "[89abAB]") if self.version else ("H", "H")
        return f"H{{8}}-H{{4}}-{version}H{{3}}-{variant}H{{3}}-H{{12}}".replace("H", "[0-9a-fA-F]")

    def _sentence(self) -> str:
        return f"{self.column} must be a UUID{f' of version {self.version}' if self.version else ''}"


class IpAddress(_Pattern):
    """The text is an IP address, of `version` 4 or 6 if that is given. Leading zeros, masks and zones fail."""

    check: ClassVar[str] = "ip_address"

    version: Literal[4, 6] | None = None

    def _pattern(self) -> str:
        return {4: _IPV4, 6: _IPV6, None: f"{_IPV4}|{_IPV6}"}[self.version]

    def _sentence(self) -> str:
        return f"{self.column} must be an IP{f'v{self.version}' if self.version else ''} address"


class ValidJson(ColumnRule):
    """The text is exactly one JSON value."""

    check: ClassVar[str] = "valid_json"

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        # Spark stops reading at the end of the first value. No text but one whole value fits both wrappers.
        text = as_string(value, dtype)
        member = f"""from_json(concat('{{"v":', {text}, ',"e":"."}}'), 'map<string, string>', {_STRICT_JSON})"""
        element = f"from_json(concat('[', {text}, ']'), 'array<string>', {_STRICT_JSON})"
        return f"IF({value} IS NULL, NULL, {sql.is_true(f'size({member}) = 2 AND size({element}) = 1')})"

    def _sentence(self) -> str:
        return f"{self.column} must be valid JSON"


class ParsesAs(ColumnRule):
    """The value could be [converted](conversion.md) to `type`, by one of `formats` for a date. It stays as it is."""

    check: ClassVar[str] = "parses_as"

    type: TypeName
    formats: Names = ()

    @model_validator(mode="after")
    def _formats_are_for_times(self) -> ParsesAs:
        if self.formats and self.type.lower() not in sql.TIMES:
            raise ValueError("formats are for date, timestamp and timestamp_ntz")
        return self

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        return f"IF({value} IS NULL, NULL, {scope.converted(value, dtype, self.type, self.formats)} IS NOT NULL)"

    def _sentence(self) -> str:
        return f"{self.column} must be a valid {self.type}{f' ({self.formats[0]})' if len(self.formats) == 1 else ''}"
