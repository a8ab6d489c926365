import yaml

from spark_quality.config import loading
from spark_quality.contracts.diff.files import read_gate
from spark_quality.contracts.translation import entry_of
from tests.contracts.support import GATE, run, saved


def test_no_rule_is_lost_on_the_way_there_and_back(tmp_path):
    path = saved(tmp_path / "c.yaml", run("contract", "export", GATE).stdout)
    before = read_gate(GATE, {})
    after = loading.from_dict(
        {"name": "g", "contract": path, "target": {"table": "t", "mode": "merge", "keys": ["id"]}}
    )
    added = ("contract_fields", "id_not_null")
    assert {rule.name: entry_of(rule) for rule in after.rules if rule.name not in added} == {
        rule.name: entry_of(rule) for rule in before.rules
    }
    assert after.schema_policy.columns["day"] == before.schema_policy.columns["day"]


def test_the_standards_own_words_are_used_where_they_mean_the_same():
    ran = run("contract", "export", GATE)
    contract = yaml.safe_load(ran.stdout)
    found = {item["name"]: item for item in contract["schema"][0]["properties"]}
    assert found["amount"]["logicalTypeOptions"] == {"exclusiveMinimum": 0, "maximum": 99.5, "multipleOf": 0.05}
    assert found["code"]["logicalTypeOptions"]["pattern"] == r"^(?:a|\d+)$"
    assert [item.get("required") for item in found["items"]["items"]["properties"]] == [True, None]
    assert (found["id"]["primaryKey"], found["email"]["unique"], "unique" in found["code"]) == (True, True, False)
    assert contract["slaProperties"][0]["value"] == 36
    custom = "amount_watched, other.part_not_null, exact, untyped_between, id_in_set, country_matches, code_unique"
    assert f"{custom}, amount_mean, sane\nODCS has no place for: stop_above" in ran.output
