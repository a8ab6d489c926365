import subprocess
import sys

import pytest

from spark_quality.sql.reading import column_paths


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("ts > now() - INTERVAL 1 day", "ts"),
        ("ts > now() - INTERVAL '1' year AND day > 3", "ts day"),
        ("extract(year FROM ts) = 2026", "ts"),
        ("timestampdiff(day, a, b) < 3 AND dateadd(month, 1, a) > b", "a b"),
        ("date_add(day, 1) > trunc(ts, unit)", "day ts unit"),
        ("exists(items, day -> day.n > low)", "items low"),
        ("aggregate(v, 0, (year, day) -> year + day) > 0", "v"),
        ("cast(a AS struct<day: date, year: int>) IS NULL", "a"),
        ("CASE WHEN a THEN b.c ELSE `my col` END", "a|b.c|my col"),
        ("trim(leading 'x' FROM a) = b", "a b"),
        ("a IS NOT NULL AND b IN (true, false) AND `null` > 0", "a b null"),
        ("sum(a) OVER (ORDER BY b ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) > 0", "a b"),
        ("id IN (SELECT c.day FROM calendar c WHERE c.year = own)", "id own"),
        ("SELECT max(b.amount) AS day FROM batch b JOIN rates r ON r.code = b.code;", "amount code"),
        ("a b c ) (", "a b c"),
    ],
)
def test_only_columns_are_found(text, columns):
    assert [".".join(path) for path in column_paths(text)] == columns.split("|" if "|" in columns else " ")


def test_a_plain_expression_needs_no_sqlglot():
    code = "import sys; from spark_quality.sql.reading import column_paths as p; "
    code += (
        "assert p('a.b > lower(c) AND d IS NULL') == [('a', 'b'), ('c',), ('d',)]; assert 'sqlglot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
