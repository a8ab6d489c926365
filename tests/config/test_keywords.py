"""What an editor offers for `Gate(...)` is what a gate file takes."""

import inspect

import pytest

import spark_quality as sq
from spark_quality import keys
from spark_quality.config import models
from spark_quality.settings import keys_of


def test_each_key_is_a_typed_keyword():
    *named, rest = inspect.signature(sq.Gate).parameters.values()
    assert {item.name for item in named} == {*keys_of(models.GateSpec), "extends", "contract"}
    assert [item.name for item in named if item.annotation in (item.empty, "Any")] == []
    assert rest.kind is rest.VAR_KEYWORD


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        (keys.Table, models.Address),
        (keys.Target, models.Target),
        (keys.Source, models.Source),
        (keys.Schema, models.SchemaPolicy),
    ],
)
def test_each_mapping_has_the_keys_of_its_model(shape, model):
    assert set(shape.__annotations__) == set(keys_of(model))


def test_a_key_that_is_left_out_differs_from_none_and_a_typo_gets_a_hint(tmp_path):
    (tmp_path / "base.yml").write_text("name: orders\ntarget: {path: t}\nstop_above: 5")
    inherited, changed = (sq.Gate(extends=tmp_path / "base.yml", **own)._spec for own in ({}, {"flagged": None}))
    assert (inherited.name, inherited.stop_above) == ("orders", 5)
    assert (inherited.side_table("flagged") is None, changed.side_table("flagged") is None) == (False, True)
    with pytest.raises(sq.ConfigError, match="Did you mean 'rules'"):
        sq.Gate(name="g", rulse=[])
