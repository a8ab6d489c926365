import pytest

from spark_quality.config.models import Source
from spark_quality.config.source_options import Options
from spark_quality.errors import ConfigError
from spark_quality.sources.csv_dialect import Dialect
from spark_quality.sources.paths import is_under, shown


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mode": "DROPMALFORMED"}, "mode is refused: malformed lines go to quarantine"),
        ({"inferSchema": True}, "schema.columns"),
        ({"dateFormat": "dd.MM.yyyy"}, "schema.columns"),
        ({"columnNameOfCorruptRecord": "bad"}, "quarantine"),
        ({"skip_rows": 1}, "Did you mean 'skipRows'"),
        ({"sep": ";", "delimiter": ","}, "sep is given twice"),
        ({"sep": ""}, "sep should not be empty"),
        ({"quote": "''"}, "one character"),
        ({"ignoreLeadingWhiteSpace": "maybe"}, "true or false"),
    ],
)
def test_refused_options(given, message):
    with pytest.raises(ConfigError, match=message):
        Dialect(Options(Source(path="/a.csv", options=given)), ",")


def test_options_that_change_nothing_are_accepted():
    Options(Source(path="/a.csv", options={"mode": "PERMISSIVE", "inferschema": False, "lineSep": "\n"}))


def test_paths():
    assert shown("s3a://key:secret@bucket/a%20b.csv") == "s3a://bucket/a b.csv"
    assert is_under("file:///lake/t/a", "/lake/t/")
    assert not is_under("file:/lake/t_runs/a", "file:///lake/t")
    assert not is_under("s3a://one/t/a", "s3a://two/t")
