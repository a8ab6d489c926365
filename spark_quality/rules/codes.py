"""Rules on ISO codes. The lists are pycountry's, which only the driver needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import model_validator

from spark_quality import sql
from spark_quality.rules.base import ColumnRule, Scope
from spark_quality.rules.values import as_string
from spark_quality.settings import need_extra

if TYPE_CHECKING:
    from pyspark.sql.types import DataType

__all__ = ["IsoCountry", "IsoCurrency", "IsoLanguage"]


class _Code(ColumnRule):
    _catalogue: ClassVar[str]
    _noun: ClassVar[str]

    @model_validator(mode="after")
    def _has_the_lists(self) -> _Code:
        need_extra("pycountry", "codes")
        return self

    def _test(self, value: str, dtype: DataType, scope: Scope) -> str:
        import pycountry

        key = f"alpha_{getattr(self, 'letters', 3)}"
        codes = sorted(getattr(entry, key) for entry in getattr(pycountry, self._catalogue) if hasattr(entry, key))
        return f"{as_string(value, dtype)} IN ({sql.texts(codes)})"

    def _sentence(self) -> str:
        return f"{self.column} must be an ISO {self._noun} code"


class IsoCurrency(_Code):
    """The text is a current ISO 4217 code, such as `USD`. Needs the extra `[codes]`."""

    check: ClassVar[str] = "iso_currency"
    _catalogue: ClassVar[str] = "currencies"
    _noun: ClassVar[str] = "4217 currency"


class IsoCountry(_Code):
    """The text is an ISO 3166-1 code, such as `DE`, or `DEU` with `letters: 3`. Needs the extra `[codes]`."""

    check: ClassVar[str] = "iso_country"
    _catalogue: ClassVar[str] = "countries"
    _noun: ClassVar[str] = "3166 country"

    letters: Literal[2, 3] = 2


class IsoLanguage(_Code):
    """The text is an ISO 639 code, such as `de`, or `deu` with `letters: 3`. Needs the extra `[codes]`."""

    check: ClassVar[str] = "iso_language"
    _catalogue: ClassVar[str] = "languages"
    _noun: ClassVar[str] = "639 language"

    letters: Literal[2, 3] = 2
