"""The rules that a profile suggests. A rule is switched on only if no row breaks it and enough rows support it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from spark_quality.profiling import outliers, personal, spellings
from spark_quality.profiling.column_types import Typing, typing_of
from spark_quality.profiling.facts import Column, Profile, few, rows_of
from spark_quality.profiling.names import hints
from spark_quality.profiling.readings import FORMS, TIMES, TOLERANCE, TRIMMED
from spark_quality.report.wording import counted

ENOUGH_ROWS = 50
_MOST_LISTED = 20
_FEWEST_COPIES = 5  # Where a value is rarer than this, the next batch is likely to bring a new one.


@dataclass(frozen=True)
class Suggestion:
    rule: dict[str, Any]
    comment: str
    on: bool = False
    defect: bool = False


def suggest(profile: Profile) -> list[Suggestion]:
    key = _key_of(profile)
    found: list[Suggestion] = []
    for column in profile.columns:
        typing = typing_of(column)
        if column.filled or column.markers:
            found += _key(column, typing) if column is key else _presence(column)
            for source in (_nested_type, _form, _text, _category):
                found += source(column, typing)
            hint = "" if typing.on or column.nested else " Switch on its type too."
            for item in (*_numbers(column, typing), *_future(column, typing)):
                found.append(replace(item, comment=item.comment + hint))
    return found


def _rule(check: str, column: Column, purpose: str = "", /, **keys: Any) -> dict[str, Any]:
    name = {"name": f"{column.label}_{purpose}"} if purpose else {}
    return {**name, "check": check, "column": column.label, **keys}


def _held(rule: dict[str, Any], column: Column, comment: str) -> Suggestion:
    """Suggest a rule that no row breaks. It is switched on only if enough values were seen."""
    if rows_of(column.filled) >= ENOUGH_ROWS:
        return Suggestion(rule, comment, on=True)
    return Suggestion(rule, f"{comment} Too few values were seen to rely on it.")


def _broken(rule: dict[str, Any], column: Column, rows: int, fault: str) -> Suggestion:
    return Suggestion(rule, f"{column.label} {fault} in {counted(rows, 'row')}.", defect=True)


def _is_converted(column: Column, typing: Typing) -> bool:
    """Whether rules will see the values in their type."""
    return typing.on and not (column.nested and column.is_text)


def _key_of(profile: Profile) -> Column | None:
    """The column that looks like the key, if any.

    Only one is chosen: a second id, such as an order's customer, is unique in one batch only by chance.
    """
    columns = [column for column in profile.columns if not column.nested]
    named = [column for column in columns if column.label.lower() == "id"]
    named += [column for column in columns if hints(column.label, "key") and not hints(column.label, "code")][:1]
    for column in [*named, *(column for column in columns[:1] if column.rows >= ENOUGH_ROWS)]:
        filled, reading = rows_of(column.filled), typing_of(column).reading
        lacking = column.rows - sum(group.distinct for group in column.filled)
        if column in named:
            like_a_key = reading is None or column.count("whole") * 2 > filled
        else:
            like_a_key = reading is None and not column.count("spaced")
        if column.type and filled > 1 and like_a_key and (not lacking or few(lacking, column.rows)):
            return column
    return None


def _key(column: Column, typing: Typing) -> Iterator[Suggestion]:
    comment = f"{column.label} looks like the key."
    action = {} if hints(column.label, "key") else {"action": "warn"}
    if missing := column.count("null", "blank"):
        check = "not_blank" if column.count("blank") else "not_null"
        yield _broken(_rule(check, column), column, missing, "looks like the key, but is missing")
    else:
        yield Suggestion(_rule("not_null", column, **action), comment, on=True)
    unique = _rule("unique", column, **action)
    if repeats := sum(group.rows - group.distinct for group in column.filled):
        yield _broken(unique, column, repeats, "looks like the key, but repeats an earlier value")
    else:
        # Markers and blanks may repeat, and values that differ in their spaces may be one number.
        certain = not (column.markers or column.count("blank") or (typing.reading and column.count("padded")))
        if certain and column.label.lower() != "id":
            yield _held(unique, column, comment)
        else:
            yield Suggestion(unique, comment, on=certain)


def _presence(column: Column) -> Iterator[Suggestion]:
    rule, nulls = _rule("not_null", column, action="warn"), column.count("null")
    if rows_of(column.filled) == column.rows:
        yield _held(rule, column, "Never NULL.")
    elif few(nulls, column.rows):
        yield Suggestion(rule, f"{column.label} is NULL in {counted(nulls, 'row')}, which may be as intended.")


def _nested_type(column: Column, typing: Typing) -> Iterator[Suggestion]:
    """Suggest `parses_as` rules for the text in a nested field, since `schema.columns` types only whole columns."""
    if column.nested and column.is_text and typing.reading:
        for number, choice in enumerate(typing.choices):
            rule = _rule("parses_as", column, f"parses_as_{number + 1}" if number else "", **choice, action="warn")
            if typing.on and not column.count("blank"):
                yield _held(rule, column, "Text that reads as another type.")
            else:
                yield Suggestion(rule, f"{column.label}: {typing.comment or 'Some are blank.'}", defect=typing.defect)


def _numbers(column: Column, typing: Typing) -> Iterator[Suggestion]:
    if typing.reading != "number":
        return
    filled = rows_of(column.filled)
    if not column.is_text and (odd := filled - column.count("number")):
        finite = _rule("between", column, "finite", min="-1e308", max="1e308")
        yield _broken(finite, column, odd, "is NaN or infinite")
    if not hints(column.label, "signed"):
        rule = _rule("between", column, "not_negative", min=0)
        negatives = rows_of(group for group in column.filled if (group.low or 0) < 0)
        if few(negatives, filled):
            yield _broken(rule, column, negatives, "is negative")
        elif not negatives and column.count("number") == filled and _is_converted(column, typing):
            yield _held({**rule, "action": "warn"}, column, "Never negative.")
    if not hints(column.label, "key"):
        for sign, key, side in ((1, "max", "above"), (-1, "min", "below")):
            if far := outliers.beyond(column.filled, sign):
                rule = _rule("between", column, f"plausible_{key}", **{key: far[1]})
                yield _broken(rule, column, far[0], f"is far {side} all its other values")


def _future(column: Column, typing: Typing) -> Iterator[Suggestion]:
    if typing.reading not in TIMES or len(typing.choices) > 1 or hints(column.label, "planned"):
        return
    if column.nested and "formats" in typing.choices[0]:  # The rule reads only ISO text.
        return
    rule, filled = _rule("not_in_future", column, tolerance=TOLERANCE), rows_of(column.filled)
    ahead = rows_of(group for group in column.filled if typing.reading in group.ahead)
    if few(ahead, filled):
        yield _broken(rule, column, ahead, "is in the future")
    elif not ahead and column.count(typing.reading) == filled and _is_converted(column, typing):
        yield _held({**rule, "action": "warn"}, column, "Never in the future.")


def _form(column: Column, typing: Typing) -> Iterator[Suggestion]:
    filled = rows_of(column.filled)
    for check in FORMS if column.is_text else ():
        fitting = column.count(check)
        if fitting and fitting == column.rows - column.count("null"):
            yield _held(_rule(check, column, action="warn"), column, "Always of this form.")
        elif few(filled - fitting, filled):
            yield _broken(_rule(check, column), column, filled - fitting, f"is no valid {check.replace('_', ' ')}")


def _text(column: Column, typing: Typing) -> Iterator[Suggestion]:
    if not column.is_text or typing.reading:
        return
    if markers := column.markers:
        rule = _rule("not_in_set", column, "no_marker", values=list(markers))
        yield _broken(rule, column, markers.total(), f"is {' or '.join(markers)}, which may stand for NULL,")
    if stray := column.count("padded", "blank"):
        rule = _rule("matches", column, "trimmed", pattern=TRIMMED)
        yield _broken(rule, column, stray, "is blank or has white space at an end")


def _category(column: Column, typing: Typing) -> Iterator[Suggestion]:
    distinct, filled = sum(group.distinct for group in column.filled), rows_of(column.filled)
    if not column.is_text or typing.reading or 2 * distinct > filled or not personal.may_quote(column):
        return
    labels = {text: rows for text, rows in column.common if personal.is_label(text)}
    labels = {text: rows for text, rows in labels.items() if text.strip() and text not in column.markers}
    odd = {text: usual for text, usual in spellings.variants(list(labels.items())).items() if labels[usual] > 2}
    # A rare value could be anything, such as a name in the wrong column, so it is not quoted.
    listed = sorted(text for text, rows in labels.items() if text not in odd and rows > 2)
    others = filled - sum(labels[text] for text in {*listed, *odd})
    is_set = 1 < len(listed) <= _MOST_LISTED and (not others or few(others, filled))
    rule = _rule("in_set", column, values=listed)
    if odd:
        shown = list(odd)[:_MOST_LISTED]
        pairs = ", ".join(f"{text!r} for {odd[text]!r}" for text in shown[:5])
        rule = rule if is_set and not others else _rule("not_in_set", column, "spelling", values=shown)
        yield _broken(rule, column, sum(map(labels.__getitem__, odd)), f"has another spelling ({pairs})")
    elif is_set:
        rule["action"] = "warn"
        complete = sum(map(labels.__getitem__, listed)) == column.rows - column.count("null")
        # A label such as week_7 will have a successor.
        numbered = any(char.isdigit() for text in listed for char in text)
        if complete and not numbered and min(labels.values()) >= _FEWEST_COPIES:
            yield _held(rule, column, "The only values seen.")
        else:
            yield Suggestion(rule, f"The usual values of {column.label}. The list may not be complete.")
