"""The write modes. To add one, list it here and write `lake/modes/NAME.py` with a function `write`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True, kw_only=True)
class Mode:
    """What the rest of the gate needs to know of a mode. A mode with neither trait only adds rows."""

    keyed: bool = False  # The mode finds stored rows by `keys`, and is given at most one row for each key.
    replaces: bool = False  # The mode takes out the stored rows, or those within `replace_where`.


MODES = {
    "append": Mode(),
    "overwrite": Mode(replaces=True),
    "merge": Mode(keyed=True),
}

if TYPE_CHECKING:
    ModeName = str
else:
    ModeName = Literal[tuple(MODES)]
