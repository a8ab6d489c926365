"""What differs between classic Spark and Spark Connect, and how Spark's errors are retold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from spark_quality.errors import ConfigError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")

# Errors about plans, tables and files. Any other message may quote a row.
_SAFE_TO_QUOTE = re.compile(
    r"[.\s](?:(?:(?:Delta)?Analysis|FileNotFound|FileAlreadyExists|ParentNotDirectory|AccessDenied|UnknownHost|Connect"
    r"|ClassNotFound|Timeout|IO|Concurrent\w+)Exception|OutOfMemoryError)"
)
_WORKING_COLUMN = r", `_dq_(?:\d+|row)`|`_dq_(?:\d+|row)`, "  # Among the columns that Spark suggests.


def is_connect(value: SparkSession | DataFrame) -> bool:
    return type(value).__module__.startswith("pyspark.sql.connect")


def side_by_side(spark: SparkSession, tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run Spark work in threads that keep the caller's job group, so that cancelling the caller cancels them."""
    if len(tasks) < 2:
        return [task() for task in tasks]
    from pyspark import util

    inherit: Any = util.inheritable_thread_target
    takes_session = is_connect(spark) or not spark.version.startswith("3.")
    # Each call copies the caller's properties. Threads that share a copy run jobs under each other's query, and Spark
    # keeps for ever a job whose query has ended.
    wrapped = [inherit(spark)(task) if takes_session else inherit(task) for task in tasks]
    with ThreadPoolExecutor(len(tasks)) as pool:
        return [future.result() for future in [pool.submit(task) for task in wrapped]]


def is_analysis_error(error: BaseException) -> bool:
    return any(cls.__name__ in ("AnalysisException", "ParseException") for cls in type(error).__mro__)


@contextmanager
def analysing(subject: str) -> Iterator[None]:
    """A user's SQL that Spark cannot analyse in the block is a ConfigError about the subject."""
    try:
        yield
    except Exception as error:
        if not is_analysis_error(error):
            raise
        raise ConfigError(f"{subject}: {describe(error)}") from None


def conditions(error: BaseException) -> list[str]:
    """The error conditions, such as DIVIDE_BY_ZERO, that a Spark error and its causes name, outermost first."""
    return list(dict.fromkeys(re.findall(r"(?:^|: )\[([A-Z]+_[A-Z_.\d]+)\]", str(error), re.MULTILINE)))


def describe(error: BaseException) -> str:
    """One line about an error from Spark that is safe to store and show: it holds no row's values."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    if is_analysis_error(error) or isinstance(error, OSError):
        first = re.split(r" SQLSTATE|; line \d", lines[0] if lines else type(error).__name__)[0]
        return re.sub(_WORKING_COLUMN, "", first)[:500]
    named = conditions(error)
    if "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in named or re.search(r"Checkpoint block rdd_\w+ not found", str(error)):
        return "an executor was lost, and its part of the snapshot with it (snapshot: table outlives executors)"
    if "CONFLICTING_DIRECTORY_STRUCTURES" in named:
        return "the folder has name=value folders beside other subfolders: move those away, or use a glob"
    if not named and "Python" not in type(error).__name__:
        for line in reversed([f" {type(error).__name__}: {''.join(lines[:1])}", *lines[1:]]):
            if found := _SAFE_TO_QUOTE.search(line):
                return line[found.start() :].lstrip(". ")[:500]
    classes = re.findall(r"\b\w+(?:Exception|Error)\b(?=:)", str(error))
    what = ", ".join(named) or (classes[-1] if classes else type(error).__name__)
    return f"{what} (Spark's message may quote rows, so it is only in the error's __context__ and under --verbose)"


def setting(spark: SparkSession, key: str) -> str | None:
    """A session setting, or None where it is unset or the platform does not show it."""
    try:
        return spark.conf.get(key, None)
    except Exception:
        return None


def input_files(frame: DataFrame) -> list[str]:
    """A cache hides its files from `inputFiles`. Only classic Spark lets one look behind it.

    Delta's subclass of the relation is left out: it would list the whole table, whatever the frame selects.
    """
    if (files := frame.inputFiles()) or is_connect(frame):
        return files
    leaves = frame._jdf.queryExecution().analyzed().collectLeaves()
    sources = (leaves.apply(index) for index in range(leaves.size()))
    relations = (leaf.relation() for leaf in sources if leaf.nodeName() == "LogicalRelation")
    on_files = (relation for relation in relations if relation.getClass().getSimpleName() == "HadoopFsRelation")
    return [file for relation in on_files for file in relation.inputFiles()]


def only_reads(frame: DataFrame, table: DataFrame) -> bool:
    """Whether a frame's one source is this table. Spark Connect cannot see into SQL text or a view."""
    if is_connect(frame):
        from pyspark.sql.connect.plan import LogicalPlan

        remote: Any = frame
        inputs = [remote._plan]
        while len(inputs) == 1:
            (plan,) = inputs
            inputs = list({id(part): part for part in vars(plan).values() if isinstance(part, LogicalPlan)}.values())
        return not inputs and bool(type(remote)(plan, remote.sparkSession).sameSemantics(table))
    own, other = (side._jdf.queryExecution().analyzed().collectLeaves() for side in (frame, table))
    return bool(own.size() == 1 and own.head().sameResult(other.head()))
