import operator
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest

import spark_quality as sq
from spark_quality import rules, sql
from tests.support import breakers, frame, gate_at, stored

pytestmark = pytest.mark.matrix("spark35", "connect")

OPERATORS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
UNCLEAR = ["12/30/2025", "30.12.25 10:00", "1,234.50", "5,2", "2025-1-5", "Dec 30, 2025", "$5", "9:30", "2025-02-30"]


def verdicts(spark, pairs, operators):
    """For each pair and operator: whether it holds, or None where the row cannot be judged."""
    checks = [rules.Compare(name=f"r{n}", column="a", operator=sign, other="b") for n, sign in enumerate(operators)]
    df = frame(spark, "id, a, b", *(f"{n}, {sql.texts(pair)}" for n, pair in enumerate(pairs)))
    found = []
    for row in sorted(sq.Gate(name="g", rules=checks).check(df).collect()):
        broken = {item.rule: None if "schema.columns" in item.message else False for item in row._dq_violations}
        found.append([broken.get(check.name, True) for check in checks])
    return found


def test_numbers_and_times_in_text_compare_as_their_values_do(spark, ansi):
    rng = random.Random(0)

    def number():
        value = Decimal(rng.choice([9, 10, 100, -9, -10, 10**20, 10**20 + 1])).scaleb(-rng.randrange(2))
        return value, f"{value:.{rng.randrange(1, 14)}f}" if value % 1 or rng.random() < 0.5 else f"{value:.0f}"

    def moment():
        value = datetime(2025, 12, 31, 20, tzinfo=timezone.utc) + timedelta(hours=rng.randrange(6))
        zoned = value.astimezone(timezone(timedelta(hours=rng.randrange(-9, 9))))
        return value, rng.choice([zoned.isoformat(), f"{value:%Y-%m-%d %H:%M}", f"{value:%Y-%m-%dT%H:%M:%S.%f}"])

    pairs = [(kind(), kind()) for kind in (number, moment) for _ in range(80)]
    found = verdicts(spark, [(a[1], b[1]) for a, b in pairs], OPERATORS)
    assert found == [[holds(a[0], b[0]) for holds in OPERATORS.values()] for a, b in pairs]


def test_words_compare_as_text_and_other_spellings_are_not_judged(spark):
    cases = {  # The verdicts of < and of =.
        ("9", "10"): [True, False],
        ("007", "7"): [False, False],
        ("1e3", "1000.0"): [False, True],
        ("2025-01-01 00:00:00.0000001", "2025-01-01 00:00:00.0000002"): [True, False],
        ("apple", "pear"): [True, False],
        ("000000FF", "00000100"): [True, False],
        ("19", "1A"): [True, False],
        ("09:30:00", "10:00:00"): [True, False],
        ("5", "n/a"): [None, False],
        ("2025-01-01", "soon"): [None, False],
        ("12/30/2025", "01/02/2026"): [None, False],
        ("12/30/2025", "12/30/2025"): [False, True],
        ("01/02/2026", "1/2/2026"): [None, None],
        **{(text, "7"): [None, None] for text in UNCLEAR},
    }
    assert dict(zip(cases, verdicts(spark, cases, ["<", "="]), strict=True)) == cases


def test_a_bound_with_no_order_is_refused(spark):
    with pytest.raises(sq.ConfigError, match="'12/30/2025' has no order as text"):
        breakers(frame(spark, "id, s", "1, 'a'"), rules.Between(column="s", min="12/30/2025"))


def test_text_with_no_place_in_its_group_is_set_apart(spark):
    groups = {
        "mixed": ["9", "n/a", "10", "1,000", "11"],
        "dates": ["12/30/2025", "01/02/2026"],
        "alone": ["12/30/2025"],
        "zones": ["2026-01-01T09:00:00+09:00", "2026-01-01T01:00:00Z"],
        "words": ["apple", "1984", "pear"],
    }
    rows = [(key, text) for key, texts in groups.items() for text in texts]
    df = frame(spark, "id, k, s", *(f"{n}, {sql.texts(row)}" for n, row in enumerate(rows)))
    checks = [
        rules.Increasing(name="value", column="s", order_by=["id"], group_by=["k"], action="drop"),
        rules.Increasing(name="order", column="id", order_by=["s"], group_by=["k"], action="drop"),
        rules.Unique(name="last", column="k", keep="last", order_by=["s"], action="drop"),
    ]
    found = {}
    for row in sorted(sq.Gate(name="g", rules=checks).check(df).collect()):
        for item in row._dq_violations:
            found.setdefault((item.rule, item.action), []).append(row.id)
    unordered = {(check.name, "quarantine"): [1, 3, 5, 6, 11] for check in checks}
    assert found == unordered | {("last", "drop"): [0, 2, 8, 10]}


@pytest.mark.slow
def test_a_merge_quarantines_a_version_whose_order_cannot_be_told(spark, tmp_path):
    path = tmp_path / "t"
    first = ["1, '12/30/2025'", "2, '9'", "3, '2026-01-01T09:00:00+09:00'", "4, '10'"]
    frame(spark, "id, seq", *first).write.format("delta").save(str(path))
    gate = gate_at(path, target={"mode": "merge", "keys": ["id"], "order_by": ["seq"]})
    second = ["1, '01/02/2026'", "2, '10'", "2, '1,000'", "3, '2026-01-01T01:00:00Z'", "4, '9'", "5, '1,000'"]
    result = gate.write(frame(spark, "id, seq", *second))
    assert (result.rules["merge_order"].failed, result.rows.quarantined, result.rows.superseded) == (2, 2, 1)
    versions = {row["id"]: row["seq"] for row in stored(path)}
    assert versions == {1: "12/30/2025", 2: "10", 3: "2026-01-01T01:00:00Z", 4: "10", 5: "1,000"}
