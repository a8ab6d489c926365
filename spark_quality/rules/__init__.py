"""The rules. Each class takes the keys that its `check` takes in a gate file."""

# ruff: noqa: F403, I001
# One line lists each file of rules, in the order of the reference in the docs.
from spark_quality.rules.values import *
from spark_quality.rules.times import *
from spark_quality.rules.formats import *
from spark_quality.rules.phone import *
from spark_quality.rules.codes import *
from spark_quality.rules.expr import *
from spark_quality.rules.keys import *
from spark_quality.rules.neighbours import *
from spark_quality.rules.batch import *
from spark_quality.rules.queries import *

from typing import TYPE_CHECKING

if not TYPE_CHECKING:
    __all__ = [name for name, value in globals().items() if isinstance(value, type)]
