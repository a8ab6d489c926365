"""The options of a CSV or JSON source. Each is honoured or refused; none is passed over."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NoReturn

from spark_quality.config.models import Source
from spark_quality.errors import ConfigError
from spark_quality.settings import nearest

LISTING = ("pathGlobFilter", "recursiveFileLookup", "modifiedBefore", "modifiedAfter", "basePath")
PACING = ("maxFilesPerTrigger", "maxBytesPerTrigger", "maxFileAge")  # Options that cut a stream into batches.
_OWN = {
    "csv": (
        *("sep", "header", "quote", "escape", "comment", "skipRows", "nullValue", "emptyValue"),
        *("ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace", "padShortRows"),
    ),
    "json": ("primitivesAsString", "recordsKey"),
}
_ALIASES = {"delimiter": "sep", "charset": "encoding"}
_TYPES = "declare types, and the formats of dates and timestamps, under schema.columns"
# Spark's options that have one meaning here: a pattern of the values that say so, and the reason to refuse others.
_FIXED = {
    "mode": ("permissive", "malformed lines go to quarantine; to fail on them, set stop_above on the gate"),
    "columnNameOfCorruptRecord": ("_corrupt_record", "malformed lines go to quarantine with their raw text"),
    "enforceSchema": ("false", "columns are matched by name in each file"),
    "lineSep": ("\r\n|\n|\r", "lines end with LF, CRLF or CR"),
    "samplingRatio": (r"1(\.0*)?", "a sample could miss a column"),
    **dict.fromkeys(("ignoreCorruptFiles", "ignoreMissingFiles"), ("false", "it loses rows")),
    **dict.fromkeys(("inferSchema", "inferTimestamp", "prefersDecimal", "preferDate"), ("false", _TYPES)),
    **dict.fromkeys(("dateFormat", "timestampFormat", "timestampNTZFormat", "locale"), ("", _TYPES)),
}


class Options:
    """Options by their documented names, however they were spelled."""

    def __init__(self, source: Source) -> None:
        self._source = source
        valid = (
            *_OWN[str(source.file_format)],
            "encoding",
            "multiLine",
            "maxDocumentMB",
            "maxRecordMB",
            *LISTING,
            *PACING,
        )
        names = {name.lower(): name for name in (*valid, *_FIXED)}
        self.given: dict[str, str] = {}
        for key, value in source.options.items():
            name = names.get(_ALIASES.get(key.lower(), key.lower()))
            if name is None:
                self.refuse(key, f"is not supported for {source.file_format}. {nearest(key, valid)}")
            if name in self.given:
                self.refuse(name, "is given twice")
            if name in _FIXED and not re.fullmatch(_FIXED[name][0], value, re.IGNORECASE):
                self.refuse(name, f"is refused: {_FIXED[name][1]}")
            self.given[name] = value

    def refuse(self, name: str, reason: str) -> NoReturn:
        raise ConfigError(f"{self._source}: the option {name} {reason}")

    def only(self, *names: str) -> Mapping[str, str]:
        return {name: self.given[name] for name in names if name in self.given}

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.given.get(name, str(default)).lower()
        if value not in ("true", "false"):
            self.refuse(name, "should be true or false")
        return value == "true"

    def count(self, name: str, default: int = 0) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", value := self.given.get(name, str(default))):
            self.refuse(name, "should be a whole number")
        return int(value)

    def character(self, name: str, default: str = "") -> str:
        if len(value := self.given.get(name, default)) > 1:
            self.refuse(name, "should be one character, or empty for none")
        return value.strip("\0")
