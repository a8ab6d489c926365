"""Which columns are masked, and what is cut from a path."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spark_quality as sq
from spark_quality.cli import records
from spark_quality.redaction import Sensitive, without_credentials
from spark_quality.report import terminal
from tests.support import frame, gate_at, stored


@pytest.mark.parametrize(
    ("listed", "renames", "computed", "masked", "clear"),
    [
        ("email", {}, {"low": "lower(email)", "domain": "split(low, '@')[1]"}, "low domain", "id"),
        ("c", {}, {"b": "trim(raw)", "c": "lower(b)", "twin": "upper(raw)"}, "b raw twin", "id"),
        ("email", {}, {"both": "concat(email, country)"}, "both", "country"),
        ("c", {"a": "b", "b": "c", "other": "id"}, {"n": "length(a)"}, "a b n", "other id"),
        ("c", {"mail": "email"}, {"c": "lower(email)"}, "mail email", "id"),
        ("address.street", {"addr": "address"}, {}, "addr addr.street addr.street.no", "addr.city street"),
        ("a.zip", {"a.zip": "postcode"}, {"area": "left(a.postcode, 2)"}, "a.postcode area", "a.city"),
        ("a.street", {}, {"whole": "to_json(a)", "city": "a.city"}, "whole", "city"),
        ("person.mail", {}, {"person": "named_struct('mail', raw)"}, "raw", "id"),
        ("items[].card", {}, {"cards": "items.card"}, "cards items items[].card", "items[].sku"),
        ("email", {}, {"row": "to_json(struct(*))", "n": "count(*) OVER ()", "m": "a * b"}, "row", "n m"),
        ("email", {}, {"k": "string(_kafka_key)"}, "k _kafka_key _corrupt_record", "_kafka_offset"),
        ("`E Mail`", {}, {"low": "lower(`e mail`)"}, "LOW", "mail"),
        ("", {"a": "b"}, {"k": "string(_kafka_key)"}, "", "a k _corrupt_record"),
    ],
)
def test_masking_follows_expressions_and_renames(listed, renames, computed, masked, clear):
    sensitive = Sensitive(filter(None, [listed]), renames, computed)
    assert [name for name in f"{masked} {clear}".split() if name in sensitive] == masked.split()


NAMES = st.sampled_from([f"c{number}" for number in range(8)])


@given(
    st.sets(NAMES, min_size=1, max_size=2),
    st.dictionaries(NAMES, NAMES, max_size=3),
    st.dictionaries(NAMES, st.lists(NAMES, min_size=1, max_size=2), max_size=5),
)
def test_exactly_the_sources_of_a_listed_column_and_all_their_results_are_masked(listed, renames, inputs):
    def reached(names, links):
        links = [*links, *renames.items(), *((new, old) for old, new in renames.items())]
        for _ in range(8):
            names = names | {end for start, end in links if start in names}
        return names

    reads = [(name, source) for name, sources in inputs.items() for source in sources]
    expected = reached(reached(listed, reads), [(source, name) for name, source in reads])
    sensitive = Sensitive(listed, renames, {name: f"concat({', '.join(own)})" for name, own in inputs.items()})
    assert {f"c{number}" for number in range(8) if f"c{number}" in sensitive} == expected


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("s3a://id:se/cr+et@bucket/a@b/t", "s3a://bucket/a@b/t"),
        ("s3a://id:8020/secret@bucket/t", "s3a://bucket/t"),
        ("s3://id:/secret@bucket/t", "s3://bucket/t"),
        ("ftp://me:p@ss@host:21/t", "ftp://host:21/t"),
        ("ftp://me:1234@host/t", "ftp://host/t"),
        ("wasbs://box@account/t?sv=1&sig=a%2F&se=2", "wasbs://box@account/t"),
        ("https://host/t?X-Amz-Credential=a/b&X-Amz-Signature=c", "https://host/t"),
        ("No such path: s3a://id:secret@bucket/t?sig=a (retry)", "No such path: s3a://bucket/t (retry)"),
        ("hdfs://nn:8020/user/a@example.com/orders", None),
        ("hdfs://[::1]:8020/user/a@example.com/orders", None),
        ("hdfs://nn/at=10:30/a@example.com", None),
        ("abfss://box@account:443/a@example.com", None),
        ("file:///in/day-?/sig=7/orders", None),
        ("s3a://bucket: refused for a@example.com", None),
    ],
)
def test_only_credentials_are_cut_from_a_path(path, shown):
    assert without_credentials(path) == (shown or path)


def test_a_monitor_is_refused_only_on_a_column_that_the_gate_itself_lists(tmp_path, caplog):
    (tmp_path / "base.yml").write_text("sensitive: [email]")
    settings = {"name": "g", "extends": tmp_path / "base.yml", "sensitive": "phone"}
    sq.Gate(**settings, monitors=[{"metric": "row_count", "segment_by": "email"}])
    assert "skips the monitor row_count_by_email_monitor: email is sensitive" in caplog.text
    with pytest.raises(sq.ConfigError, match="phone is sensitive"):
        sq.Gate(**settings, monitors=[{"metric": "row_count", "segment_by": "phone"}])


ROW = ("id, raw, pay, born", "1, ' Hush ', 987654, '1971-03-04'")


def deriving_gate(path):
    computed = {
        "trimmed": {"type": "string", "expr": "trim(mail)"},
        "low": {"type": "string", "expr": "lower(trimmed)"},
        "cents": {"type": "bigint", "expr": "pay * 100"},
        "day": {"type": "date", "expr": "date(born)"},
    }
    return gate_at(
        path,
        {"check": "email", "column": "low", "action": "stop"},
        {"check": "aggregate", "column": "cents", "function": "sum", "max": 1, "action": "warn"},
        {"check": "freshness", "column": "day", "max_age": "1 day", "action": "warn"},
        schema={"renames": {"raw": "mail"}, "columns": computed},
        sensitive=["trimmed", "pay", "born"],
        monitors=[
            {"name": "segments", "metric": "row_count", "segment_by": "low"},
            {"name": "figure", "metric": "max", "expr": "cents + 0"},
            {"name": "age", "metric": "freshness", "column": "day"},
            {"name": "harmless", "metric": "null_rate", "column": "low"},
        ],
    )


def assert_masked(shown):
    assert "***" in shown
    assert [value for value in ("hush", "987654", "98,765,4", "1971-03") if value in shown.lower()] == []


def test_no_derived_value_reaches_a_result_or_a_listing(spark, tmp_path):
    gate = deriving_gate(tmp_path / "t")
    result = gate.dry_run(frame(spark, *ROW))
    skipped = [name for name, rule in result.rules.items() if "is sensitive" in str(rule.reason)]
    assert skipped == ["segments", "figure", "age"]
    assert result.rules["cents_sum"].message.endswith("; it is not")
    assert result.rules["day_freshness"].message.endswith("; it is older")
    assert_masked(terminal.plain(records.render(result.violations, gate._spec)))


@pytest.mark.slow
def test_no_derived_value_reaches_a_stop_sample_or_a_report(spark, tmp_path):
    gate, rows = deriving_gate(tmp_path / "t"), frame(spark, *ROW)
    with pytest.raises(sq.JobStopped):
        gate.write(rows)
    assert_masked(str(stored(tmp_path / "t", "_runs")))
    assert_masked(gate.report(spark, gate.dry_run(rows)))
