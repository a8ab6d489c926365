"""Odd input to an importer ends in a result or in one of our errors. tests/fuzz/test_importers.py looks for more."""

import json

import pytest

from spark_quality import ConfigError
from spark_quality.contracts import as_gate_file
from spark_quality.interop import gx, soda
from tests.contracts.support import contract_at, saved

PATTERNS = ["a{99999999999}", "(" * 2000 + ")" * 2000]


def suite(kind, kwargs):
    return {"expectations": [{"type": f"expect_column_values_to_{kind}", "kwargs": {"column": "a", **kwargs}}]}


def test_an_argument_whose_name_is_not_unicode_is_listed(tmp_path):
    (item,) = gx.translate(saved(tmp_path / "s.json", suite("be_null", {"\ud800": 1}))).unsupported
    assert item.startswith("expect_column_values_to_be_null on a: kwargs")


def test_a_threshold_of_thousands_of_digits_is_listed(tmp_path):
    draft = soda.translate(saved(tmp_path / "c.yml", f"checks for a: [row_count < {'9' * 5000}]"))
    assert (draft.rules, len(draft.unsupported)) == ([], 1)


@pytest.mark.parametrize("pattern", PATTERNS, ids=["count", "depth"])
def test_a_pattern_that_python_cannot_compile_becomes_a_rule_or_is_listed(tmp_path, pattern):
    contract = contract_at(tmp_path / "c.yaml", f"{{name: a, logicalTypeOptions: {{pattern: {json.dumps(pattern)}}}}}")
    expectations = saved(tmp_path / "s.json", suite("match_regex", {"regex": pattern}))
    for draft in (as_gate_file.translate(contract), gx.translate(expectations)):
        assert len(draft.unsupported) + sum(rule["check"] == "matches" for rule, _ in draft.rules) == 1


def test_a_type_of_hundreds_of_levels_is_refused(tmp_path):
    path = contract_at(tmp_path / "c.yaml", f"{{name: a, physicalType: '{'array<' * 500}int{'>' * 500}'}}")
    with pytest.raises(ConfigError, match="nested more than 50 levels"):
        as_gate_file.translate(path)
