"""Any input to an importer ends in a gate file that loads, or in one of our errors. No target starts a JVM.

Each target changes sample files, by their structure and as bytes, until it has used FUZZ_SECONDS of CPU time.
"""

import json
import logging
import os
import re
import time
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from spark_quality import SparkQualityError
from spark_quality.config import loading
from spark_quality.contracts import as_gate_file
from spark_quality.interop import dbt, gx, lakeflow, soda
from tests.contracts.support import ORDERS
from tests.interop import test_dbt_meaning, test_lakeflow, test_soda, test_soda_contract

SECONDS = float(os.environ.get("FUZZ_SECONDS", "600"))
SAMPLES = Path(__file__).parents[1] / "interop" / "samples"

ODD_TEXTS = [
    *("", " ", "'", '"', "`", "``", "(", ")", "a.b", ".", "a[]", "${x}", "${", "{{ x }}", "--", "/*", "\\", "{0}", "%"),
    *("\n", "\0", "\ud800", "\u2028", "é", "İ", "²", "٣", "NaN", "inf", "1e999999", "-0", "9" * 5000, "(" * 2000),
    *("a{99999999999}", "not " * 2000 + "a", "9999-99-99", "struct<", "array<" * 500 + "int" + ">" * 500, "map<,>"),
]
ODD_VALUES = [None, True, False, 0, -1, 0.5, 10**40, 1e308, float("nan"), float("inf"), [], {}, [None], [[]], [{}]]
ODD_BYTES = [b"\0", b"\xff", b"\r", b"\t", b"&a ", b"*a", b"<<: ", b"? ", b"!", b"[" * 3000, b"9" * 5000, b"\\ud800"]


def dbt_samples():
    cases = test_dbt_meaning.ROWS + test_dbt_meaning.WHOLES + test_dbt_meaning.EDGES
    tests = [{kind: yaml.safe_load(f"{{{keys}}}")} for kind, keys, *_ in cases]
    whole = list(yaml.safe_load_all((SAMPLES / "dbt.yml").read_text()))
    return [whole, [{"models": [{"name": "orders", "data_tests": [test]}]} for test in tests]]


def gx_samples():
    suite = json.loads((SAMPLES / "gx.json").read_text())
    return [[{**suite, "expectations": [entry]} for entry in suite["expectations"]]]


def soda_samples():
    checks = [test_soda.checks(line) for line, _ in test_soda.VERDICTS]
    contracts = [test_soda_contract.contract(columns, check) for columns, check, _ in test_soda_contract.VERDICTS]
    whole = [(SAMPLES / name).read_text() for name in ("sodacl.yml", "soda-contract.yml")]
    return [list(map(yaml.safe_load, texts)) for texts in (checks, contracts, whole)]


def odcs_samples():
    contract = yaml.safe_load(ORDERS.read_text())
    orders, *others = contract["schema"]
    items = orders["properties"] + yaml.safe_load((SAMPLES / "odcs-properties.yml").read_text())
    return [[contract], [{**contract, "schema": [{"name": "orders", "properties": [item]}, *others]} for item in items]]


def places(value):
    """Each container in a value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def with_other_words(draw, text):
    words = re.findall(r"\w+|\s+|.", text) or [""]
    at = draw(st.integers(0, len(words) - 1))
    words[at : at + draw(st.integers(0, 3))] = [draw(st.sampled_from(ODD_TEXTS) | st.sampled_from(words))]
    return "".join(words)


def with_other_bytes(draw, text):
    content = text.encode(errors="surrogatepass")
    for _ in range(draw(st.sampled_from([0, 0, 0, 1, 3]))):
        at, piece = draw(st.integers(0, len(content))), draw(st.sampled_from(ODD_BYTES) | st.binary(max_size=3))
        content = content[:at] + piece + content[at + draw(st.sampled_from([0, 1, 5, 10**6])) :]
    return content


def restructured(draw, sample, keys):
    """The sample with a few values replaced, edited, wrapped, added or removed."""
    root = [deepcopy(sample)]
    for _ in range(draw(st.integers(1, 3))):
        found = list(places(root))[::-1]
        (owner, key), (other, other_key) = (found[draw(st.integers(0, len(found) - 1))] for _ in range(2))
        new = deepcopy(
            draw(st.sampled_from([*ODD_VALUES, *ODD_TEXTS]) | st.just(other[other_key]) | st.sampled_from(keys))
        )
        step = draw(st.sampled_from(["replace", "replace", "edit", "wrap", "add", "rename", "remove"]))
        if step == "edit" and isinstance(owner[key], str):
            owner[key] = with_other_words(draw, owner[key])
        elif step == "wrap":
            owner[key] = draw(st.sampled_from([[owner[key]], {draw(st.sampled_from(keys)): owner[key]}]))
        elif step == "add" and isinstance(owner, dict):
            owner[draw(st.sampled_from(keys))] = new
        elif step == "rename" and isinstance(owner, dict):
            owner[with_other_words(draw, key)] = owner.pop(key)
        elif step == "remove" and owner is not root:
            del owner[key]
        else:
            owner[key] = new
    return root[0]


def documents(groups, dump):
    keys = sorted({key for _, key in places(groups) if isinstance(key, str)})

    @st.composite
    def files(draw):
        group = groups[draw(st.integers(0, len(groups) - 1))]
        sample = group[draw(st.integers(0, len(group) - 1))]
        return with_other_bytes(draw, dump(restructured(draw, sample, keys)))

    return files()


def as_yaml(value):
    return yaml.safe_dump(value, sort_keys=False)


def fuzz(folder, files, translate):
    """`files` gives a file's suffix and content."""
    ends = {"gate": 0, "error": 0}

    @settings(max_examples=300, derandomize=False, print_blob=True)
    @given(files)
    def check(file):
        (path := folder / f"input{file[0]}").write_bytes(file[1])
        try:
            printed = translate(path).as_yaml()
        except SparkQualityError:
            ends["error"] += 1
            return
        (folder / "gate.yml").write_text(printed, encoding="utf-8")
        loading.from_file(folder / "gate.yml")
        ends["gate"] += 1

    end = time.process_time() + SECONDS
    while not any(ends.values()) or time.process_time() < end:
        check()
    print(f"{ends['gate']:,} inputs gave a gate, and {ends['error']:,} an error")
    assert all(ends.values())


@pytest.fixture(autouse=True)
def _no_warnings_are_kept(caplog):
    caplog.set_level(logging.ERROR, "spark_quality")


def test_dbt_files(tmp_path):
    files = st.tuples(st.just(".yml"), documents(dbt_samples(), as_yaml))
    fuzz(tmp_path, files, lambda path: dbt.translate(path, "orders", action="quarantine"))


def test_gx_files(tmp_path):
    fuzz(tmp_path, st.tuples(st.just(".json"), documents(gx_samples(), json.dumps)), gx.translate)


def test_soda_files(tmp_path):
    files = st.tuples(st.just(".yml"), documents(soda_samples(), as_yaml))
    fuzz(tmp_path, files, lambda path: soda.translate(path, "orders", "quarantine"))


def test_odcs_files(tmp_path):
    files = st.tuples(st.just(".yaml"), documents(odcs_samples(), as_yaml))
    fuzz(tmp_path, files, lambda path: as_gate_file.translate(path, "orders"))


def test_lakeflow_files(tmp_path):
    python = (SAMPLES / "pipeline.py.txt").read_text()
    sql = test_lakeflow.PIPELINE.replace("`Clean Orders`", "orders")

    @st.composite
    def sources(draw):
        suffix, text = draw(st.sampled_from([(".py", python), (".sql", sql)]))
        for _ in range(draw(st.integers(1, 3))):
            text = with_other_words(draw, text)
        return suffix, with_other_bytes(draw, text)

    notebooks = [{"cells": [{"cell_type": "code", "source": text.splitlines(keepends=True)}]} for text in (python, sql)]
    files = sources() | st.tuples(st.just(".ipynb"), documents([notebooks], json.dumps))
    fuzz(tmp_path, files, lambda path: lakeflow.translate(path, "orders"))
