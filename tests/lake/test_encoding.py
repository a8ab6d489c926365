import pytest

from spark_quality.rules import Expr
from tests.support import assert_rows, frame, gate_at

VALUES = {
    "at": "TIMESTAMP '2024-03-10 02:30:00.123456Z'",
    "old": "TIMESTAMP '0001-01-01 00:00:00Z' + INTERVAL 2 DAYS",
    "local": "TIMESTAMP_NTZ '2024-03-10 02:30:00.000001'",
    "day": "DATE '1582-10-10'",
    "money": "12345678901234567890.123456789012345678BD",
    "tiny": "0.00000000000000000001BD",
    "floats": "array(double('NaN'), double('-inf'), double('-0.0'), 4.9E-324D, 0.1D, NULL)",
    "single": "float(0.1)",
    "whole": "named_struct('a', -128Y, 'b', 1S, 'c', -9223372036854775808L, 'd', true, 'e', int(NULL))",
    "bytes": "array(X'00FF80', X'')",
    "text": r"array('', 'null', 'a\"\n\u0000😀')",
    "by_number": "map(1.5D, 'x', double('NaN'), NULL)",
    "by_struct": "map(named_struct('k', 1.5BD), map(DATE '2024-01-01', array(1, NULL)))",
    "by_text": "map('', map(true, 1), 'A', NULL, 'a', map(false, 2))",
    "deep": "array(named_struct('a b', map(TIMESTAMP '2024-01-01 00:00:00.000001Z', 1)), NULL)",
    "`odd.name, (x)=``'`": "1",
    "_corrupt_record": "string(NULL)",
}


@pytest.mark.matrix("spark35", "connect")
def test_a_quarantined_record_comes_back_identical(spark, tmp_path):
    values = VALUES | (
        {} if spark.version < "4" else {"v": "array(parse_json('{\"a\":[1.5]}'), parse_json('null'), NULL)"}
    )
    df = spark.range(2).selectExpr("id", *(f"IF(id = 0, {value}, NULL) AS {name}" for name, value in values.items()))
    gate = gate_at(tmp_path / "t", Expr(name="never", expr="false"), schema={"exclude": df.columns[1:]})
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        gate.write(df)
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    back = gate.quarantined(spark).orderBy("id").select("id", *values)
    assert back.dtypes == df.dtypes
    assert repr(back.collect()) == repr(df.collect())  # chispa cannot tell -0.0 from 0.0, nor match a nested NaN.


def test_records_of_different_schemas_are_read_together(spark, tmp_path):
    gate = gate_at(tmp_path / "t", Expr(name="never", expr="false"), schema={"exclude": ["amount", "new"]})
    gate.write(frame(spark, "id, amount", "1, 5"))
    gate.write(frame(spark, "ID, amount, new", "2, 'five', NULL"))
    records = gate.quarantined(spark).select("id", "amount", "new")
    assert_rows(records, "id, amount, new", "1, '5', NULL", "2, 'five', string(NULL)")
