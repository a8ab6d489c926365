"""Any gate file loads, or is a ConfigError."""

import json
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import strategies as st
from pydantic import BaseModel

from spark_quality.config import loading
from spark_quality.config.models import GateSpec
from spark_quality.rules.base import CHECKS
from spark_quality.settings import keys_of
from tests.fuzz.budget import fuzz

ROOT = Path(__file__).parents[2]
SAMPLES = [(ROOT / name).read_text() for name in ("conf/flights.yml", "benchmarks/orders.yml")]
SYNTAX = [*"[]{}:,-#&*!|>'\"%@`?\\\t\n \0", "&a ", "*a", "<<: ", "${", "${v}", "!!binary ", "\\U99999999", "---\n"]
WORDS = [
    *(
        "",
        " ",
        "a",
        "b",
        "a.b",
        "a[].b",
        "`",
        "a > 0",
        "lower(a)",
        "(",
        "a{99999999999}",
        "(?P<",
        "(" * 500 + ")" * 500,
    ),
    *("${v}", "${unset}", "$${", "\0", "\ud800", "~", "x" * 300, "base.yml", "g.yml", ".", "in.csv", "s3a://a:b@c/d"),
    *(
        "5%",
        "1e999",
        "1e9999999999",
        "NaN",
        "-0",
        "²",
        "9" * 5000,
        "1 day",
        "0 s",
        "2026-01-31",
        "9999-12-31T23:59-23:00",
    ),
    *("int", "date", "decimal(1,2)", "array<int>", "yyyy-MM-dd", "merge", "overwrite", "stop", "warn", "flag", "<"),
    *("auto", "row_count", "mean", "max", "freshness", "failure_rate", "quantile", "UTC", "US", "http://127.0.0.1/"),
]
SCALARS = st.sampled_from([*WORDS, None, True, 0, 1, -1, 0.5, float("inf"), float("nan"), 10**30]) | st.text(max_size=4)
ANYTHING = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2)
)


def value_for(annotation):
    """Mostly a value of the right shape, so that loading gets past the first checks."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return mapping_for(annotation)
    parts = get_args(annotation)
    if inner := next((part for part in parts if isinstance(part, type) and issubclass(part, BaseModel)), None):
        own = mapping_for(inner)
        return own | st.lists(own, max_size=2) | st.dictionaries(st.sampled_from("ab"), own)
    return st.sampled_from([part for part in parts if isinstance(part, str)] or WORDS) | SCALARS | ANYTHING


def mapping_for(model, **fixed):
    keys = {key: value_for(annotation) for key, annotation in keys_of(model).items() if key != "to" or fixed}
    required = [key for key, field in model.model_fields.items() if field.is_required()]
    always = st.fixed_dictionaries({key: st.just("a") | keys[key] for key in required} | fixed)
    pairs = st.one_of(*(st.tuples(st.just(key), values) for key, values in keys.items()))
    return st.builds(lambda base, more: {**base, **dict(more)}, always, st.lists(pairs, max_size=3))


RULES = st.one_of(*(mapping_for(kind, check=st.just(check)) for check, kind in CHECKS.items()))
JOINED = {"extends": st.just("base.yml") | ANYTHING, "contract": ANYTHING, "sensitive": ANYTHING}
GATES = st.builds(
    lambda gate, rules, more: {**gate, "rules": rules, **dict(more)},
    mapping_for(GateSpec),
    st.lists(RULES, max_size=2),
    st.lists(st.one_of(*(st.tuples(st.just(key), values) for key, values in JOINED.items())), max_size=1),
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content):
    Path("g.yml").write_bytes(content)
    loading.from_file("g.yml", {"v": "a", "lake": "lake"}, thorough=True)


def test_text():
    def damaged(text, edits):
        for at, length, insert in edits:
            at %= len(text) + 1
            text = text[:at] + insert + text[at + length :]
        return text.encode(errors="surrogatepass")

    pieces = st.sampled_from(SYNTAX) | st.sampled_from(WORDS) | st.text(max_size=3)
    edits = st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 12), pieces), max_size=8)
    fuzz(load, st.builds(damaged, st.sampled_from([*SAMPLES, "name: g\n"]), edits) | st.binary())


def test_settings():
    def load_over(base, gate, as_file):
        Path("base.yml").write_text(json.dumps(base))
        if base["rules"]:
            gate = {"extends": "base.yml", **gate}
        if as_file:
            load(json.dumps(gate).encode())
        else:
            loading.from_dict(gate, {"v": "a"})

    fuzz(load_over, st.just({"rules": []}) | GATES, GATES, st.booleans())
