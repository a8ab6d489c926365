"""Phone numbers, judged by regular expressions that are built from the numbering plans in `phonenumbers`."""

from __future__ import annotations

from itertools import groupby
from typing import Any, ClassVar

from pydantic import model_validator

from spark_quality import sql
from spark_quality.rules.base import ColumnRule, Scope
from spark_quality.rules.values import as_string, whole_match
from spark_quality.settings import Name, need_extra

__all__ = ["Phone"]

_KINDS = (
    *("fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost"),
    *("personal_number", "voip", "pager", "uan", "voicemail"),
)
_PUNCTUATION = r"[\h()./\[\]~\u2010-\u2015-]"


class Phone(ColumnRule):
    """The text is a valid number of a `country`, or of the row's own in `country_column`, in national or international
    form. Spaces and punctuation are ignored; letters and extensions fail. Needs the extra `[codes]`."""

    check: ClassVar[str] = "phone"

    country: Name | None = None
    country_column: Name | None = None

    @model_validator(mode="after")
    def _has_a_country(self) -> Phone:
        need_extra("phonenumbers", "codes")
        if (self.country is None) == (self.country_column is None):
            raise ValueError("give either country or country_column")
        if self.country and self.country.upper() not in _plans():
            raise ValueError(f"{self.country!r} is not a country with a numbering plan; give a code such as US")
        return self

    def _test(self, value: str, dtype: Any, scope: Scope) -> str:
        digits = f"regexp_replace({as_string(value, dtype)}, {sql.text(_PUNCTUATION)}, '')"
        if self.country:
            plan = _plans(self.country.upper())[self.country.upper()]
            return sql.any_of([whole_match(digits, _as_dialled(plan)), _rewritten(digits, plan)])
        own = scope.single(str(self.country_column))
        country, plans = f"upper(trim({as_string(own.value, own.dtype)}))", _plans()
        # One expression for each initial of a country code: one for all countries is too long for Spark's codegen.
        cases = []
        for initial, regions in groupby(plans, key=lambda region: region[0]):
            pattern = "|".join(f"{region}:(?:{_as_dialled(plans[region])})" for region in regions)
            cases.append(
                (f"left({country}, 1) = '{initial}'", whole_match(f"concat({country}, ':', {digits})", pattern))
            )
        rewriting = [(f"{country} = '{region}'", _rewritten(digits, plan)) for region, plan in plans.items()]
        rewritten = sql.first_case((case for case in rewriting if case[1] != "false"), "false")
        return f"IF({value} IS NULL, NULL, {sql.first_case(cases, 'false')} OR {rewritten})"

    def _sentence(self) -> str:
        return f"{self.column} must be a phone number of {self.country or f'the country in {self.country_column}'}"


def _plans(*regions: str) -> dict[str, Any]:
    import phonenumbers

    wanted = sorted(regions or phonenumbers.SUPPORTED_REGIONS)
    return {region: phonenumbers.PhoneMetadata.metadata_for_region(region) for region in wanted}


def _significant(plan: Any) -> str:
    """A regex for a plan's national numbers, without any prefix."""
    kinds = []
    for kind in (getattr(plan, name) for name in _KINDS):
        if kind and kind.national_number_pattern:
            lengths = "|".join(rf"\d{{{n}}}" for n in kind.possible_length or plan.general_desc.possible_length)
            kinds.append(rf"(?=(?:{lengths})\z)(?:{kind.national_number_pattern})")
    return rf"(?=(?:{plan.general_desc.national_number_pattern})\z)(?:{'|'.join(dict.fromkeys(kinds))})"


def _country_code(plan: Any) -> str:
    return rf"(?:(?:\+|{plan.international_prefix})?{plan.country_code})?"


def _as_dialled(plan: Any) -> str:
    prefix = f"(?:{plan.national_prefix_for_parsing})?" if plan.national_prefix_for_parsing else ""
    if plan.national_prefix_transform_rule:
        prefix = f"(?:{plan.national_prefix})?" if plan.national_prefix else ""
    return f"{_country_code(plan)}{prefix}{_significant(plan)}"


def _rewritten(digits: str, plan: Any) -> str:
    """SQL for whether the digits are valid after the plan's rewriting of numbers that are dialled at home.

    Only some plans rewrite, as Argentina's does for mobile numbers.
    """
    if not plan.national_prefix_transform_rule:
        return "false"
    prefix = sql.text(rf"\A(?:\+{plan.country_code})?(?:{plan.national_prefix_for_parsing})")
    into = sql.text(plan.national_prefix_transform_rule.replace("\\", "$"))
    return whole_match(f"regexp_replace({digits}, {prefix}, {into})", _significant(plan))
