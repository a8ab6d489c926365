import random

import pytest
from pyspark.sql import functions as F

import spark_quality as sq
from spark_quality import rules, sql
from spark_quality.sql.patterns import Limit, flattened, limit
from tests.support import breakers, frame

pytestmark = pytest.mark.matrix("spark35", "connect")

ATOMS = ["a", "b", "-", "^", "]", "&", ".", r"\n", r"\w", r"\s", r"\.", "[^a]", "[a-c]", "[]a]", r"\p{L}", r"\x62"]


def generated(rng, depth=2):
    if not depth or rng.random() < 0.2:
        return rng.choice(ATOMS)
    branches = ("".join(generated(rng, depth - 1) for _ in range(rng.choice([1, 1, 1, 2]))) for _ in range(2))
    return f"{rng.choice(['(', '(', '(?:', '(?s:', '(?i:'])}{'|'.join(branches)}){rng.choice(['', '*', '+', '*?'])}"


@pytest.mark.parametrize(
    "pattern",
    [r"[A-Z]{3}-\d+", ".*", "(ab)*", "(a|bc)*+", "(a|bc){1,50}", "(a|bc)?", r"[(a|b)*]", r"\Q(a|b)*\E", r"\(a|b\)*"],
)
def test_most_patterns_have_no_limit_and_stay_as_typed(pattern):
    assert (limit(pattern), flattened(pattern)) == (None, pattern)


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        (r"(\w|\s)*", None),
        (r"(.|\n)*x", None),
        ("((a|b)|c)+?", None),
        ("(a|bc)*", Limit(1000)),
        ("(?x) (a|bc) # some\n *", Limit(1000)),
        ("(ab|cd)*", Limit(2000)),
        ("((((a|bc))))*", Limit(500)),
        ("(a|bc){1,5000}", Limit(1000)),
        ("((?!no).)*", Limit(2000, only_wide=True)),
    ],
)
def test_a_repeated_group_is_flattened_or_has_a_limit(pattern, wanted):
    assert limit(flattened(pattern)) == wanted


def test_a_flattened_pattern_matches_and_captures_the_same(spark):
    rng = random.Random(0)
    typed = [f"{rng.choice(['', '(?s)', '(?i)'])}({generated(rng)}){rng.choice(['', 'b'])}" for _ in range(400)]
    changed = [(p, flattened(p), flattened(p, captures=True)) for p in typed if flattened(p) != p]
    assert len(changed) > 100
    texts = {"".join(rng.choices("aAb-^]&. \n\r", k=rng.randrange(6))) for _ in range(60)}
    pairs = frame(spark, "p, flat, kept", *map(sql.texts, changed)).crossJoin(frame(spark, "s", *map(sql.text, texts)))
    same = "regexp_extract_all(s, p, 0) = regexp_extract_all(s, flat, 0)"
    same += " AND regexp_extract_all(s, p, 1) = regexp_extract_all(s, kept, 1)"
    assert pairs.where(f"NOT ({same})").collect() == []


def test_a_value_at_the_limit_gets_a_verdict_and_a_longer_one_is_quarantined(spark):
    units = {"(a|bc)*": "a", "((((a|bc))))*": "a", r"(\w+\s?)*": "a ", "(?:(?:ab)*c)*": "c", "(a(b)?(c)?)*": "a"}
    checks = [
        rules.Matches(name=f"r{n}", column="s", pattern=pattern, where=f"id div 2 = {n}", action="drop")
        for n, pattern in enumerate(units)
    ]
    rows = [
        f"{2 * n + more}, left(repeat('{unit}', 9000), {limit(flattened(pattern)).most + more})"
        for n, (pattern, unit) in enumerate(units.items())
        for more in (0, 1)
    ]
    found = sq.Gate(name="g", rules=checks).check(frame(spark, "id, s", *rows).repartition(1)).orderBy("id").collect()
    assert [row._dq_outcome for row in found] == ["pass", "quarantine"] * len(units)
    assert found[1]._dq_violations[0].message == (
        "r0 cannot be judged: a value is too long for its pattern, whose repeated group takes at most 1,000 characters"
    )


def test_no_long_value_ends_spark(spark):
    texts = ["'a'", "repeat('a', 90000)", "concat(repeat('a', 90000), '!')", "repeat('a\U0001f600', 45000)"]
    df = frame(spark, "id, s", *(f"{n}, {text}" for n, text in enumerate(texts))).repartition(1)
    df = df.selectExpr("*", "array(s) AS v", "'(a|bc)*' AS p", "'a+' AS plain")
    limited = {
        "infix": "lower(s) || '' RLIKE '^(a|bc)*$' AND id >= 0",
        "negated": "s NOT REGEXP '^(a|bc)*x'",
        "extract": "regexp_extract(s, '(a|bc)+', 1) = 'a'",
        "nested": "regexp_replace(s, '(x|yz)+', '') RLIKE '(a|bc)+'",
        "split": "size(split(s, r'(a|bc)+')) > 0",
        "column": "rlike(s, p)",
        "python": F.col("s").rlike(r"^(\w|\s)*$"),
    }
    checks = [rules.Expr(name=name, expr=text) for name, text in limited.items()]
    checks += [
        rules.NotNull(name="where", column="id", where="s RLIKE '(a|bc)+'"),
        rules.Matches(name="elements", column="v[]", pattern="(a|bc)*"),
    ]
    wanted = {check.name: [1, 2, 3] for check in checks} | {"last_type": [1, 2, 3]}
    checks += [
        rules.Matches(name="words", column="s", pattern=r"(\w|\s)*"),
        rules.Matches(name="anything", column="s", pattern=r"(.|\n)*"),
        rules.Matches(name="tempered", column="s", pattern="((?!no).)*"),
        rules.Expr(name="sql_words", expr=r"s RLIKE '^(\\w|\\s)*$'"),
        rules.Expr(name="in_lambda", expr=r"forall(v, x -> x RLIKE '^(\\w|\\s)*$')"),
        rules.Expr(name="plain", expr="s RLIKE plain"),
    ]
    wanted |= {"words": [2, 3], "tempered": [3], "sql_words": [2, 3], "in_lambda": [2, 3]}
    schema = {"columns": {"last": {"type": "string", "expr": "regexp_extract(s, '(a|bc)+', 1)"}}}
    assert breakers(df, *checks, schema=schema) == wanted


def test_the_built_in_patterns_take_any_length(spark):
    texts = ["repeat('a.', 90000)", "concat('a@', repeat('a.', 90000))", "concat('http://', repeat('a.', 90000))"]
    texts += ["repeat('1:', 90000)", "repeat('1', 90000)", "concat('http://a/', repeat('a\U0001f600', 45000), ' ')"]
    df = frame(spark, "id, s", *(f"{n}, {text}" for n, text in enumerate(texts))).repartition(1)
    checks = [kind(column="s") for kind in (rules.Email, rules.Url, rules.Uuid, rules.IpAddress)]
    checks += [rules.Phone(column="s", country="DE"), rules.ParsesAs(column="s", type="timestamp")]
    assert breakers(df, *checks) == {check.name: list(range(len(texts))) for check in checks}


@pytest.mark.parametrize(
    "rule",
    [
        rules.Expr(name="long", expr="exists(array(s), x -> CASE WHEN id > 0 THEN x END RLIKE '(a|bc)+')"),
        rules.Aggregate(name="long", expr="count_if(s RLIKE '(a|bc)+') > 0"),
        rules.Query(name="long", sql="SELECT count(*) > 0 FROM batch b WHERE NOT b.s RLIKE '(a|bc)+'"),
    ],
    ids=lambda rule: rule.check,
)
def test_where_no_row_can_be_blamed_the_run_fails_and_names_the_rule(spark, rule):
    df = frame(spark, "id, s", "1, repeat('a', 90000)").repartition(1)
    with pytest.raises(sq.SparkQualityError, match=r"rule long failed, .* takes at most 1,000 characters$"):
        sq.Gate(name="g", rules=[rule]).dry_run(df)
