from datetime import date, datetime
from decimal import Decimal
from math import inf

import pytest
from pyspark.sql import types as T

from spark_quality import sql
from spark_quality.errors import ConfigError
from spark_quality.schema.values import convert, is_lossless

TEXT, INT, LONG, FLOAT, DOUBLE = T.StringType(), T.IntegerType(), T.LongType(), T.FloatType(), T.DoubleType()
DATE, TIME, NTZ, BOOLEAN = T.DateType(), T.TimestampType(), T.TimestampNTZType(), T.BooleanType()
MONEY = T.DecimalType(5, 2)


class Fault(str):
    """Words that the cause must hold."""


def faults(cause, *values):
    return dict.fromkeys(values, Fault(cause))


NEW_YEAR = date(2024, 1, 1)
# The source type, the target type, the formats, and what each value gives.
CASES = [
    (
        TEXT,
        INT,
        [],
        {"5": 5, " 5 ": 5, "5.0": 5, "+007": 7, "-1.5e1": -15, "100e-2": 1, "0e-9": 0, "": None, " \t": None},
    ),
    (TEXT, INT, [], faults("not a whole number", "1.5", "1e-1", "1." + "0" * 50 + "1", "1e-999")),
    (TEXT, INT, [], faults("does not fit in int", "3e10", "2147483648", "9" * 50)),
    (TEXT, INT, [], faults("not a number", "x", "1d", "1,000", "-", ".", "NaN", "1e-999999999", "0x10", "1 2")),
    (TEXT, LONG, [], {"9223372036854775807.0": 2**63 - 1, **faults("not fit", "9223372036854775808")}),
    (TEXT, MONEY, [], {"1.500": Decimal("1.5"), " .5 ": Decimal("0.5"), "1.0E-2": Decimal("0.01"), "5.": 5}),
    (TEXT, MONEY, [], {**faults("rounded", "1.005", "1.0E-4", "999.999"), **faults("not fit", "1000", "1e3")}),
    (TEXT, DOUBLE, [], {"1.0E-4": 0.0001, " 15.2 ": 15.2, "-Infinity": -inf, "0e5": 0.0, "9007199254740992": 2.0**53}),
    (TEXT, DOUBLE, [], {**faults("not a number", "1d", "0x1p3", "test"), **faults("not fit", "1e400", "1e-400")}),
    (TEXT, DOUBLE, [], faults("lose digits", "9007199254740993", "9223372036854775807")),
    (TEXT, FLOAT, [], {"1.5": 1.5, **faults("not fit", "1e39"), **faults("lose digits", "16777217")}),
    (TEXT, BOOLEAN, [], {" TRUE ": True, "no": False, "1": True, "": None, **faults("true or false", "2")}),
    (TEXT, T.BinaryType(), [], {"é": "é".encode(), "": None}),
    (TEXT, T.VarcharType(2), [], {"éé": "éé", " ": " ", **faults("longer than 2", "abc")}),
    (TEXT, DATE, [], {" 2024-01-01 ": NEW_YEAR, "2024-01-01T00:00:00.000Z": NEW_YEAR}),
    (TEXT, DATE, [], faults("not an ISO date", "2024", "2024-01-01 junk", "31/02/2024", "2024-1-1", "0000-01-01")),
    (TEXT, DATE, [], {**faults("not exist", "2023-02-29"), **faults("time of day", "2024-01-01 10:00:00")}),
    (TEXT, TIME, [], {"2024-01-01T10:00:00.5+02:00": datetime(2024, 1, 1, 8, 0, 0, 500000)}),
    (TEXT, TIME, [], {"2024-01-01": datetime(2024, 1, 1), "2024-01-01 10:00:00 UTC": datetime(2024, 1, 1, 10)}),
    (TEXT, TIME, [], faults("not an ISO timestamp", "10:00:00", "now")),
    (TEXT, TIME, [], faults("beyond microseconds", "2024-01-01 10:00:00.1234567", "2024-01-01T10:00:00.000000001Z")),
    (TEXT, NTZ, [], {"2024-01-01 10:30": datetime(2024, 1, 1, 10, 30), **faults("zone", "2024-01-01T10:00:00Z")}),
    (TEXT, DATE, ["yyyy-MM-dd"], faults("format yyyy-MM-dd", "2016-12-1", "1500-02-29", "2024-01-01 junk")),
    (
        TEXT,
        DATE,
        ["dd/MM/yyyy", "MM/dd/yyyy"],
        {
            "01/01/2024": NEW_YEAR,
            "12/31/2024": date(2024, 12, 31),
            **faults("read differently by the formats dd/MM/yyyy and MM/dd/yyyy", "01/02/2024"),
            **faults("matches none of the formats", "31/02/2024"),
        },
    ),
    (TEXT, DATE, ["d MMM yy", "MMMM yyyy"], {"1 JAN 24": NEW_YEAR, "March 2024": date(2024, 3, 1)}),
    (
        TEXT,
        DATE,
        ["d.M.yyyy HH:mm"],
        {"1.1.2024 00:00": NEW_YEAR, **faults("not a", "1.1.2024 00:01", "1x1x2024 00:00")},
    ),
    (
        TEXT,
        TIME,
        ["M/d/yyyy h:mm a", "yyyyMMdd['T'HHmmss[.SSS]Z]"],
        {
            "1/2/2024 12:05 AM": datetime(2024, 1, 2, 0, 5),
            "1/2/2024 1:05 pm": datetime(2024, 1, 2, 13, 5),
            "20240102": datetime(2024, 1, 2),
            "20240102T030405.6-0100": datetime(2024, 1, 2, 4, 4, 5, 600000),
            **faults("none", "1/2/2024 13:05 PM", "20240102T250000Z"),
        },
    ),
    (TEXT, TIME, ["yyyy-MM-dd HH VV"], {"2024-01-01 10 Europe/Paris": datetime(2024, 1, 1, 9)}),
    (INT, DATE, ["yyyyMMdd"], {20240101: NEW_YEAR, **faults("format", 20241301)}),
    (INT, LONG, [], {5: 5}),
    (INT, TEXT, [], {5: "5"}),
    (INT, BOOLEAN, [], {0: False, 1: True, **faults("0 or 1", 2)}),
    (BOOLEAN, INT, [], {True: 1}),
    (LONG, INT, [], {-(2**31): -(2**31), **faults("not fit", 2**31)}),
    (LONG, MONEY, [], {999: 999, **faults("not fit", 1000)}),
    (LONG, DOUBLE, [], {2**60: 2.0**60, **faults("lose digits", 2**53 + 1, 2**63 - 1)}),
    (
        DOUBLE,
        INT,
        [],
        {5.0: 5, **faults("whole", 1.5), **faults("not fit", 3e10, inf), float("nan"): Fault("a number")},
    ),
    (DOUBLE, LONG, [], {-(2.0**63): -(2**63), **faults("not fit", 2.0**63)}),
    (DOUBLE, FLOAT, [], {0.1: pytest.approx(0.1), inf: inf, **faults("digits", 0.123456789), **faults("fit", 1e300)}),
    (DOUBLE, MONEY, [], {0.1: Decimal("0.1"), **faults("rounded", 0.125, 1e-300), **faults("not fit", 1e3, inf)}),
    (FLOAT, T.DecimalType(20, 15), [], {0.1: Decimal("0.1")}),
    (MONEY, INT, [], {Decimal("5.00"): 5, **faults("whole", Decimal("5.01"))}),
    (T.DecimalType(38, 20), T.DecimalType(38, 0), [], faults("whole", Decimal("1.00000000000000000001"))),
    (T.DecimalType(38, 20), DOUBLE, [], {Decimal("0.1"): 0.1, Decimal("0.10000000000000000001"): Fault("digits")}),
    (TIME, DATE, [], {datetime(2024, 1, 1): NEW_YEAR, **faults("time of day", datetime(2024, 1, 1, 0, 0, 0, 1))}),
    (DATE, NTZ, [], {NEW_YEAR: datetime(2024, 1, 1)}),
    (NTZ, TIME, [], {datetime(2024, 1, 1, 5): datetime(2024, 1, 1, 5)}),
    (T.BinaryType(), TEXT, [], {"é".encode(): "é", **faults("UTF-8", b"\xff")}),
]


@pytest.fixture(params=[("true", "EXCEPTION"), ("false", "LEGACY")], ids="-".join)
def session(request, spark):
    keys = ("spark.sql.ansi.enabled", "spark.sql.legacy.timeParserPolicy")
    for key, value in zip(keys, request.param, strict=True):
        spark.conf.set(key, value)
    yield spark
    for key in keys:
        spark.conf.unset(key)


def test_each_value_converts_or_names_its_fault(session):
    values = [[*outcomes, None] for *_, outcomes in CASES]
    rows = [[each[min(row, len(each) - 1)] for each in values] for row in range(max(map(len, values)))]
    frame = session.createDataFrame(rows, T.StructType([T.StructField(f"c{n}", c[0]) for n, c in enumerate(CASES)]))
    conversions = [convert(f"c{n}", *case[:3]) for n, case in enumerate(CASES)]
    result = frame.selectExpr(*(sql.struct({"value": c.value, "fault": c.fault or "NULL"}) for c in conversions))
    wrong = []
    for inputs, outputs in zip(rows, result.collect(), strict=True):
        for (_, target, _, outcomes), given, (value, fault) in zip(CASES, inputs, outputs, strict=True):
            wanted = outcomes.get(given)
            if isinstance(wanted, Fault):
                right = value is None and wanted in (fault or "")
            else:
                right = value == wanted and fault is None
            if not right:
                wrong.append((given, target, value, fault))
    assert wrong == []
    types = [field.dataType["value"].dataType for field in result.schema]
    assert types == [TEXT if sql.kind(case[1]) == "string" else case[1] for case in CASES]


def test_the_value_may_be_a_lambda_variable(spark):
    converted = convert("x", TEXT, INT)
    query = f"SELECT transform(v, x -> {converted.value}), transform(v, x -> {converted.fault})"
    assert spark.sql(f"{query} FROM VALUES (array('1', 'x')) t(v)").first() == ([1, None], [None, "is not a number"])


@pytest.mark.parametrize(("source", "target"), [(DATE, INT), (INT, DATE), (DOUBLE, TIME), (T.ArrayType(INT), TEXT)])
def test_unrelated_types_have_no_conversion(source, target):
    assert convert("x", source, target) is None


@pytest.mark.parametrize(
    "pattern",
    ["", "YYYY-MM-DD", "yyyy-mm-dd", "MM-dd", "yyyy-MM-dd hh:mm", "yyyyMd", "yyyy'T", "yyyy[-MM", "yyyy]", "yyyy X"],
)
def test_a_bad_format_is_refused(pattern):
    with pytest.raises(ConfigError, match="The format"):
        convert("x", TEXT, DATE, [pattern])


def test_lossless_conversions_cannot_fail():
    wide = T.DecimalType(13, 3)
    for pair in [
        (INT, LONG),
        (INT, DOUBLE),
        (FLOAT, DOUBLE),
        (MONEY, wide),
        (INT, wide),
        (DATE, NTZ),
        (T.NullType(), INT),
    ]:
        assert is_lossless(*pair)
        assert convert("x", *pair).fault is None
    for pair in [(LONG, INT), (LONG, DOUBLE), (INT, FLOAT), (MONEY, T.DecimalType(5, 3)), (INT, TEXT), (DATE, TIME)]:
        assert not is_lossless(*pair)
