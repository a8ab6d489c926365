"""Reading dbt's files, with no Spark."""

import re
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from spark_quality.cli.commands.imports.dbt import dbt
from spark_quality.config import loading
from spark_quality.errors import ConfigError
from spark_quality.interop.dbt import translate
from spark_quality.interop.dbt.catalogue import TRANSLATORS


@pytest.fixture
def imported(tmp_path):
    def run(text, model="orders", **options):
        (tmp_path / "schema.yml").write_text(text)
        return translate(tmp_path / "schema.yml", model, **options)

    return run


@pytest.fixture
def command(tmp_path):
    app = typer.Typer()
    app.command()(dbt)

    def run(text, *options):
        (tmp_path / "schema.yml").write_bytes(text.encode())
        return CliRunner().invoke(app, [str(tmp_path / "schema.yml"), "--model", "orders", *options])

    return run


def on_id(*tests):
    return "models:\n- name: orders\n  columns:\n  - name: id\n    data_tests:\n" + "".join(
        f"    - {test}\n" for test in tests
    )


def rules(draft, *keys):
    assert draft.unsupported == []
    return [tuple(map(rule.get, keys)) if keys else rule for rule, _ in draft.rules]


@pytest.mark.parametrize(
    "text",
    [
        on_id("accepted_values: {values: [NO, 012], severity: warn, where: a > 1}"),
        on_id("accepted_values: {values: [NO, 012], config: {severity: WARN, where: a > 1}}"),
        on_id("dbt.accepted_values: {arguments: {values: [NO, 012]}, config: {severity: warn, where: a > 1}}"),
        on_id("{test_name: accepted_values, values: [NO, 012], severity: warn, where: a > 1, enabled: True}"),
        on_id("{test_name: accepted_values, arguments: {values: [NO, 012], severity: warn, where: a > 1}}"),
        *(
            text.replace("TEST", "accepted_values: {column_name: id, values: [NO, 012], severity: warn, where: a > 1}")
            for text in (
                "models: [{name: orders, tests: [TEST]}]",
                "seeds: [{name: orders, data_tests: [TEST]}]",
                "snapshots: [{name: orders, data_tests: [TEST]}]",
                "sources: [{name: shop, tables: [{name: orders, data_tests: [TEST]}]}]",
            )
        ),
    ],
)
def test_every_syntax_gives_the_same_rule(imported, text):
    rule = {"check": "in_set", "column": "id", "values": ["NO", "012"], "where": "a > 1", "action": "warn"}
    assert rules(imported(text)) == [{"name": "id_accepted_values", **rule}]


@pytest.mark.parametrize(
    ("test", "action", "expected"),
    [
        ("not_null", "stop", [("not_null", "stop", None, None)]),
        ("not_null", "quarantine", [("not_null", "quarantine", None, None)]),
        ("not_null: {severity: warn, error_if: '>5'}", "drop", [("not_null", "warn", None, None)]),
        ("not_null: {error_if: '>5'}", "stop", [("not_null", "warn", 5, None)]),
        ("not_null: {error_if: '>= 5'}", "flag", [("not_null", "flag", 4, None)]),
        ("not_null: {severity: warn, warn_if: '>5'}", "stop", [("query", "warn", None, 5)]),
        ("unique: {error_if: '>5'}", "stop", [("unique", "warn", 5, None)]),
        (
            "accepted_values: {values: [1], error_if: '>5'}",
            "drop",
            [("in_set", "drop", None, None), ("query", "stop", None, 5)],
        ),
        ("dbt_utils.not_constant", "drop", [("aggregate", "stop", None, None)]),
        (
            "dbt_utils.not_constant: {group_by_columns: [a], error_if: '>5', warn_if: '>2'}",
            "stop",
            [("query", "stop", None, 5), ("query", "warn", None, 2)],
        ),
    ],
)
def test_severity_and_thresholds(imported, test, action, expected):
    assert rules(imported(on_id(test), action=action), "check", "action", "stop_above", "max") == expected


def test_what_differs_from_dbt_is_said_in_the_file(imported):
    draft = imported(
        on_id(
            "unique: {where: is_current, store_failures: true}",
            "not_null: {error_if: '>9', warn_if: '>3'}",
            "our_own_test: {config: {enabled: false}}",
        ),
        mapped={"ordres": "silver.orders"},
    )
    assert rules(draft, "scope") == [("target",), (None,)]
    for remark in ("store_failures", "above 3", "Disabled in dbt: our_own_test on id", "ordres"):
        assert remark in draft.as_yaml()


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("elementary.json_schema", "no translation"),
        ("our_own_test", "no translation"),
        ("not_null: {wher: a > 1}", "wher: unknown argument"),
        ("not_null: {row_condition: a > 1}", "row_condition: unknown argument"),
        ("not_null: {config: {wher: a > 1}}", "wher: unknown config"),
        ("not_null: {severity: fatal}", "severity"),
        ("not_null: {error_if: '<5'}", "error_if: only"),
        ("not_null: {error_if: '>5', limit: 5}", "limit"),
        ("not_null: {fail_calc: sum(n)}", "fail_calc"),
        ("not_null: {enabled: \"{{ target.name == 'prod' }}\"}", "Jinja"),
        ("not_null: {where: '{% if x %} a {% endif %}'}", "Jinja"),
        ("not_null: {where: 'a) OR (b'}", "not a Spark SQL expression"),
        ("not_null: {where: \"a = '${env:HOME}'\"}", "Spark would fill in"),
        ("accepted_values", "values: this argument is required"),
        ("accepted_values: {values: []}", "values"),
        ("accepted_values: {values: [[1]]}", "single value"),
        ("accepted_values: {values: [\"env_var('HOME')\"]}", "Jinja"),
        ("relationships: {to: 'ref(name)', field: id}", "names in quotes"),
        ("relationships: {to: \"source('a')\", field: id}", "names in quotes"),
        ("relationships: {to: \"{{ ref('a') ~ 'b' }}\", field: id}", "Jinja"),
        ("dbt_utils.accepted_range", "min_value or max_value"),
        ("dbt_utils.accepted_range: {min_value: 2, max_value: 1}", "lower bound is above"),
        ("dbt_utils.cardinality_equality: {to: ref('a'), field: id, test: 1}", "test"),
        ("dbt_expectations.expect_column_values_to_be_null: {rows: 1}", "rows: unknown argument"),
        ("dbt_expectations.expect_column_values_to_be_null: {test: 1}", "test"),
        ("dbt_expectations.expect_column_values_to_match_regex: {regex: a, flags: e}", "flags"),
        ("dbt_expectations.expect_column_values_to_be_of_type: {column_type: geography}", "Spark has no type"),
        ("dbt_expectations.expect_column_to_exist: {error_if: '>1'}", "no count of failures"),
    ],
)
def test_what_cannot_be_translated_is_listed(imported, test, reason):
    draft = imported(on_id(test))
    (listed,) = draft.unsupported
    assert listed.startswith(f"{test.partition(':')[0]} on id: ")
    assert reason in listed.partition(": ")[2]
    assert (draft.rules, list(draft.keys)) == ([], ["name", "target"])


def test_refs_and_sources_become_references(imported):
    calls = ["ref('a')", "{{ ref('pkg', 'a') }}", "ref('a', v=2)", "source('erp', 'a')", "source('web', 'a')"]
    text = on_id(*(f'relationships: {{to: "{call}", field: id}}' for call in [*calls, "ref('batch')", "gold.b"]))
    text += "sources: [{name: erp, database: lake, schema: raw, tables: [{name: a, identifier: a-1}]}]"
    draft = imported(text, mapped={"orders": "silver.orders", "a": "silver.a", "web.a": "bronze.a"})
    assert draft.keys["target"] == {"table": "silver.orders"}
    assert [(to, draft.keys["references"][to]["table"]) for (to,) in rules(draft, "to")] == [
        ("a", "silver.a"),
        ("a_v2", "a_v2"),
        ("erp_a", "lake.raw.`a-1`"),
        ("web_a", "bronze.a"),
        ("batch_2", "batch"),
        ("gold_b", "gold.b"),
    ]


def test_contract_and_constraints(imported):
    draft = imported("""
models:
- name: orders
  config: {contract: {enforced: true}}
  constraints:
  - {type: primary_key, columns: [id, '`line no`']}
  - {type: foreign_key, columns: [id], expression: crm.customers (key), warn_unenforced: false}
  - {type: check, name: positive, expression: total > 0}
  columns:
  - {name: id, data_type: INT64, constraints: [type: not_null, type: unique], data_tests: [not_null]}
  - {name: line no, quote: true, data_type: varchar(3), constraints: [type: not_null]}
  - name: total
    data_type: numeric(12, 2)
    constraints: [{type: foreign_key, to: ref('prices'), to_columns: [price]}]
""")
    types = {"id": ["bigint"], "line no": ["string"], "total": ["decimal"]}
    assert rules(draft, "types", "only")[0] == (types, True)
    assert rules(draft, "name", "check", "columns", "fields")[1:] == [
        ("id_not_null", "not_null", None, None),
        ("id_unique", "unique", ["id"], None),
        ("line_no_not_null", "not_null", None, None),
        ("total_foreign_key", "references", ["total"], ["price"]),
        ("id_line_no_not_null", None, None, None),
        ("id_line_no_unique", "unique", ["id", "line no"], None),
        ("id_foreign_key", "references", ["id"], ["key"]),
        ("positive", None, None, None),
    ]


def test_constraints_that_cannot_be_translated(imported):
    constraints = "[type: custom, type: unique, {type: not_null, columns: []}, {type: foreign_key, columns: [a]}]"
    draft = imported(
        f"models: [{{name: orders, contract: {{enforced: true}}, columns: [name: a], constraints: {constraints}}}]"
    )
    kinds = ["contract", "custom", "unique", "not_null", "foreign_key on a"]
    assert [item.partition(":")[0] for item in draft.unsupported] == kinds


def test_versions(imported):
    text = """
models:
- name: orders
  data_tests: [unique: {column_name: a}]
  columns: [{name: a, tests: [not_null]}, {name: b, tests: [not_null]}]
  versions:
  - v: 9
  - {v: 10, data_tests: [], columns: [{include: all, exclude: [a]}, {name: c, tests: [not_null]}]}
"""
    assert rules(imported(text, "orders_v9"), "name") == [("a_not_null",), ("b_not_null",), ("a_unique",)]
    assert rules(latest := imported(text), "name") == [("b_not_null",), ("c_not_null",)]
    assert latest.keys["target"] == {"table": "orders_v10"}


def test_source_freshness_is_inherited(imported):
    text = """
sources:
- name: shop
  config: {loaded_at_field: seen, freshness: {warn_after: {count: 1, period: hour}}}
  tables:
  - {name: orders, freshness: {error_after: {count: 2, period: day}, filter: a > 1}}
  - {name: codes, config: {freshness: null}}
"""
    valid = "coalesce(max(CAST(`seen` AS TIMESTAMP)) >= now() - INTERVAL {}, false)".format
    assert rules(imported(text, "shop.orders"), "expr", "where", "action") == [
        (valid("2 DAYS"), "a > 1", "stop"),
        (valid("1 HOURS"), "a > 1", "warn"),
    ]
    assert rules(imported(text, "codes")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: [{name: order}]", "Did you mean 'order'"),
        ("- a", "not a dbt properties file"),
        ("models: [", "not valid YAML"),
        ("models: {project: {}}", "should be a list"),
        ("models: [orders]", "with the key name"),
        ("models: [{name: orders, name: b}]", "repeated"),
        ("models: [{name: orders, data_test: [unique]}]", "Did you mean 'data_tests'"),
        ("sources: [{name: a, tables: [name: orders]}, {name: b, tables: [name: orders]}]", "a.orders, b.orders"),
        (on_id("{accepted_values: , values: [1]}"), "indented under it"),
        (on_id("accepted_values: [1]"), "should be a mapping"),
    ],
)
def test_bad_files(imported, text, message):
    with pytest.raises(ConfigError, match=message):
        imported(text)


def test_the_command_prints_a_gate_that_keeps_text_as_text(command, tmp_path):
    text = on_id("unique", "accepted_values: {values: ['${env:HOME}', \"it''s\"], tags: [daily], description: 'a: b'}")
    result = command("\ufeff" + text.replace("\n", "\r\n"), "--map", "orders=silver.orders", "--action", "quarantine")
    (tmp_path / "gate.yml").write_text(result.stdout)
    gate = loading.from_file(tmp_path / "gate.yml", thorough=True)
    unique, values = gate.rules
    assert (result.exit_code, gate.target.table, unique.scope, unique.action) == (
        0,
        "silver.orders",
        "target",
        "quarantine",
    )
    assert (values.values, values.tags, values.description) == (("${env:HOME}", "it's"), ("daily",), "a: b")


def test_the_command_fails_on_unsupported_tests_unless_told_to_skip(command):
    text = on_id("not_null", "elementary.json_schema")
    refused, skipped = command(text), command(text, "--skip-unsupported")
    assert (refused.exit_code, refused.stdout, skipped.exit_code) == (2, "", 0)
    assert "elementary.json_schema on id" in refused.stderr
    assert "# Not translated: elementary.json_schema on id" in skipped.stdout
    assert len(yaml.safe_load(skipped.stdout)["rules"]) == 1


@pytest.mark.parametrize("option", ["--map=orders", "--map=orders=a..b", "--action=halt"])
def test_bad_options(command, option):
    assert command(on_id("not_null"), option).exit_code == 2


def test_the_docs_list_every_test():
    page = (Path(__file__).parents[2] / "docs/from-dbt.md").read_text()
    names = {name.removeprefix("expect_") for package in TRANSLATORS.values() for name in package}
    assert names <= set(re.findall(r"`(\w+)`", page))


def test_a_table_model_is_an_overwrite_and_a_mistyped_key_is_refused(imported):
    draft = imported("models: [{name: orders, config: {materialized: table}, columns: [{name: id, tests: [unique]}]}]")
    assert draft.keys["target"]["mode"] == "overwrite"
    with pytest.raises(ConfigError, match="Did you mean 'columns'"):
        imported("models: [{name: orders, colums: [{name: id, tests: [unique]}]}]")


@pytest.mark.parametrize("config", ["group: finance", "config: {group: finance, static_analysis: off}"])
def test_a_config_that_changes_no_verdict_is_named_in_a_comment(imported, config):
    draft = imported(on_id(f"not_null: {{{config}}}"))
    ((rule, comment),) = draft.rules
    assert (rule["check"], draft.unsupported, "Without effect here: group" in comment) == ("not_null", [], True)
