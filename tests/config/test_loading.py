"""Gate files, with no JVM."""

import re
import textwrap
from pathlib import Path

import pytest

from spark_quality import ConfigError, rules
from spark_quality.config import document, loading
from spark_quality.rules.base import CHECKS


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
    return name


def load(text, **variables):
    return loading.from_file(save("g.yml", text), variables, thorough=True)


def errors(text, **variables):
    with pytest.raises(ConfigError) as caught:
        load(text, **variables)
    return str(caught.value).splitlines()


def test_yaml_and_python_build_the_same_gate():
    from_file = load("{name: g, target: {path: t}, rules: [{check: between, column: n, min: 0, action: flag}]}")
    rule = rules.Between(column="n", min=0, action="flag")
    from_python = loading.from_dict({"name": "g", "target": {"path": "t"}, "rules": [rule]})
    assert from_file == from_python


def test_all_errors_come_at_once_with_file_and_line():
    found = errors("""
        name: g
        source: {path: in.csv}
        target:
          path: ${lake}/t
          partiton_by: [day]
        stop_above: 0.2
        rules:
          - {check: not_nul, column: id}
          - {check: between, column: n, min: 2, max: 1}
          - {name: broken, expr: a >}
          - {check: references, column: id, to: customers}
          - {check: not_null, column: id, action: reject}
    """)
    expected = [
        r"g.yml:4: target.path: \$\{lake\} has no value: pass --var lake=",
        r"g.yml:5: target.partiton_by: unknown key. Did you mean 'partition_by'\?",
        r"g.yml:6: stop_above: 0.2 is ambiguous",
        r"g.yml:8: rules\[0\].check: unknown check 'not_nul'. Did you mean 'not_null'\?",
        r"g.yml:9: rules\[1\]: the lower bound is above",
        r"g.yml:10: rules\[2\].expr: ",
        r"g.yml:11: rules\[3\].to: no reference is named 'customers'",
        r"g.yml:12: rules\[4\].action: should be 'warn', ",
    ]
    for line, pattern in zip(found, expected, strict=True):
        assert re.match(pattern, line)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rules: []\nrules: []", r"g.yml:3: rules: this key is repeated; it first stands on line 2"),
        ("rules:\n- check: not_null\n  column: a\n    action: warn", r"g.yml:5: .*check the indentation"),
        ("rules:\n- check: in_set\n  column: a\n  values:\n    action: warn", r"g.yml:5: rules\[0\].values: "),
        ("rules:\n- check: not_null\n  column: a\naction: warn", r"g.yml:5: action: unknown key"),
        ("target:\n  path: t\n  stop_above: 5%", r"g.yml:4: target.stop_above: unknown key"),
        ("schema: {columns: {a: {type: decimal(12,2)}}}", r"g.yml:2: .*put the value in quotes"),
        ("target: {path: ${lake}}", r"g.yml:2: .*put the value in quotes"),
        ("rules:\n- {name: r, expr: a IN (1, 2)}", r"g.yml:3: .*put the value in quotes"),
        ('rules:\n- {check: matches, column: a, pattern: "\\d"}', r"g.yml:3: .*single quotes"),
        ("rules:\n- {check: matches, column: a, pattern: '(a'}", r"g.yml:3: .*not a regular expression"),
        ("rules:\n\t- a", r"g.yml:3: .*spaces, not tabs"),
        ("rules: {check: not_null, column: a}", r"g.yml:2: rules: should be a list"),
        ("rules:\n- {check: not_null, column: a}\n- {check: not_null, column: A}", r"g.yml:4: .*also named"),
        ("rules:\n- {check: row_count, min: 1, action: drop}", r"g.yml:3: .*'warn' or 'stop'"),
        ("target: {path: t, table: t}", r"g.yml:2: target: give either table or path"),
        ("target: {path: t}\nquarantine: {path: ./t}", r"g.yml:3: quarantine: this is also the target"),
        ("target: {table: a.t}\nsource: {table: A.T}", r"g.yml:3: source: a gate cannot append to .* its source"),
        ("schema:\n  columns:\n    a: integr", r"g.yml:4: .*Did you mean 'integer'"),
        ("target: !!python/object/apply:os.getcwd []", r"g.yml:2: YAML tags are not allowed"),
        ("rules: &again [*again]", r"g.yml: an alias refers to itself"),
        ("extends: [absent.yml]", r"g.yml:2: extends: there is no file absent.yml"),
        ("extends: g.yml", r"g.yml:2: extends: g.yml extends this file in turn"),
    ],
)
def test_a_fault_is_named_with_its_line(text, expected):
    assert re.match(expected, errors(f"name: g\n{text}\n")[0])


@pytest.mark.parametrize("content", [None, b"", b"- a list", b"name: \xff\xfe"], ids=repr)
def test_a_file_that_holds_no_gate_is_a_config_error(content):
    if content is not None:
        Path("g.yml").write_bytes(content)
    with pytest.raises(ConfigError, match=r"^g\.yml"):
        loading.from_file("g.yml")


def test_values_mean_what_was_typed():
    spec = load("name: g\nrules: [{check: in_set, column: on, values: [Yes, No, NO, on, 012, 1.10, 1e3, 12:30]}]")
    assert spec.rules[0].column == "on"
    assert spec.rules[0].values == ("Yes", "No", "NO", "on", "012", "1.10", "1e3", "12:30")


def test_variables_are_filled_in_after_parsing(monkeypatch):
    monkeypatch.setenv("GATE_SCHEMA", "silver")
    text = """
        name: ${name}
        target:
          table: ${env:GATE_SCHEMA}.${table:-orders}
        stop_min_rows: ${least}
        rules:
          - {check: not_null, column: a, message: "$${kept} ${env:GATE_UNSET:-none}"}
    """
    spec = load(text, name="a: [b, ${c}]", least=5)
    assert (spec.name, spec.target.table, spec.stop_min_rows) == ("a: [b, ${c}]", "silver.orders", 5)
    assert spec.rules[0].message == "${kept} none"


def test_a_secret_stays_out_of_errors_and_reprs(monkeypatch):
    monkeypatch.setenv("GATE_SECRET", "hunter2")
    source = "name: g\nsource:\n  path: s3a://me:${env:GATE_SECRET}@bucket/in.csv\n"
    assert "hunter2" not in str(load(source).source)
    assert "hunter2" not in "".join(errors(source + "  optoins:\n    password: ${env:GATE_SECRET}"))


def test_the_fingerprint_follows_the_rules_and_not_the_variables():
    text = "name: g\nrules: [{check: between, column: n, max: '${most}'}]"
    assert load(text, most=1)._fingerprint == load(text, most=2)._fingerprint
    assert load(text, most=1)._fingerprint != load(text.replace("max", "min"), most=1)._fingerprint


def test_extends_joins_rules_by_name_and_each_path_starts_at_its_own_file(tmp_path):
    base = """
        target: {table: silver.orders, partition_by: day}
        references: {customers: {path: customers.csv}}
        rules:
          - {check: not_null, column: id}
          - {check: not_null, column: day}
    """
    save("shared/base.yml", base)
    spec = load("""
        name: g
        extends: [shared/base.yml]
        target: {path: lake/orders}
        rules:
          - {check: row_count, min: 1}
          - {check: not_null, column: id, action: stop}
    """)
    actions = [(rule.name, rule.action) for rule in spec.rules]
    assert actions == [("id_not_null", "stop"), ("day_not_null", "quarantine"), ("row_count", "stop")]
    assert (spec.target.table, spec.target.partition_by) == (None, ("day",))
    assert spec.target.path == str(tmp_path / "lake/orders")
    assert spec.references["customers"].path == str(tmp_path / "shared/customers.csv")


def test_an_error_names_the_file_that_holds_it():
    save("base.yml", "rules:\n- {check: not_null, column: a}\n- {check: not_null, column: b, acton: warn}")
    found = errors("name: g\nextends: base.yml\nrules:\n- {check: not_null, column: c, wehre: x}")
    assert [line.split(": ")[0] for line in found] == ["base.yml:3", "g.yml:4"]


def test_a_child_file_removes_no_rule_or_column_by_accident(tmp_path):
    (tmp_path / "base.yml").write_text(
        "schema: {columns: {format: int, table: int}}\nrules: [{check: row_count, min: 1}]"
    )
    (tmp_path / "g.yml").write_text(
        "name: g\nextends: base.yml\nschema: {columns: {path: string}}\nrules:\n# - none yet"
    )
    spec = loading.from_file(tmp_path / "g.yml")
    assert (len(spec.rules), list(spec.schema_policy.columns)) == (1, ["format", "table", "path"])


def test_the_sensitive_lists_of_bases_are_joined():
    save("a.yml", "sensitive: email")
    save("b.yml", "extends: a.yml\nsensitive: [iban, email]")
    assert load("name: g\nextends: [b.yml, a.yml]\nsensitive: [phone]").sensitive == ("phone", "email", "iban")
    assert load("name: g\nextends: a.yml\nsensitive: []").sensitive == ("email",)


@pytest.mark.parametrize(
    ("own", "formerly"),
    [("", ("old",)), ("name: orders_de", ("old",)), ("name: other", ()), ("name: other\nformerly: mine", ("mine",))],
)
def test_former_names_are_not_inherited_from_another_gate(own, formerly):
    save("base.yml", "name: orders_${c}\nformerly: old")
    assert load(f"extends: base.yml\n{own}", c="de").formerly == formerly


def test_a_base_that_two_bases_share_is_laid_under_each():
    save("base.yml", "stop_above: 1\nrules: [{check: not_null, column: a}, {check: '${kind}', column: z}]")
    save("one.yml", "extends: base.yml\nstop_above: 2\nrules: [{check: not_null, column: b}]")
    save("two.yml", "extends: base.yml\nrules: [{check: not_null, column: a, action: drop}]")
    spec = load("name: g\nextends: [one.yml, two.yml]", kind="email")
    found = [(rule.name, rule.action) for rule in spec.rules]
    assert found == [("a_not_null", "drop"), ("z_email", "quarantine"), ("b_not_null", "quarantine")]
    assert spec.stop_above == 1


def test_a_text_that_libyaml_refuses_and_pyyaml_takes_is_read():
    assert document.read(Path(save("c.json", r'{"note": "\ud83d\ude00"}'))).data == {"note": "\ud83d\ude00"}


def test_a_custom_rule_that_replaces_a_built_in_check_warns(monkeypatch, caplog):
    monkeypatch.setitem(CHECKS, "email", CHECKS["email"])
    monkeypatch.setitem(CHECKS, "mine", None)
    del CHECKS["mine"]
    for name in ("mine", "mine", "email"):

        class Own(rules.Custom):
            check = name

    (said,) = caplog.messages
    assert said.startswith("The class Own replaces the built-in check 'email'")
