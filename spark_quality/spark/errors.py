"""Retell Spark's errors without the row values that their messages may quote."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

from spark_quality.errors import ConfigError
from spark_quality.sql import patterns

# Errors about plans, tables and files. Any other message may quote a row.
_SAFE_TO_QUOTE = re.compile(
    r"[.\s](?:(?:(?:Delta)?Analysis|FileNotFound|FileAlreadyExists|ParentNotDirectory|AccessDenied|UnknownHost|Connect"
    r"|ClassNotFound|Timeout|IO|Concurrent\w+)Exception|OutOfMemoryError)"
)
_WORKING_COLUMN = r", `_dq_(?:\d+|row)`|`_dq_(?:\d+|row)`, "  # Among the columns that Spark suggests.
_ENDED = (
    "Spark ended unexpectedly, which most often means that it ran out of memory: give it more, as with "
    "SPARK_DRIVER_MEMORY=8g, and see its log with --verbose"
)


def spark_has_ended(error: BaseException) -> bool:
    """Whether an error, or one that led to it, says that the JVM no longer answers."""
    link: BaseException | None = error
    while link is not None:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(link.__traceback__))
        is_unanswered = isinstance(link, ConnectionError) or type(link).__name__ == "Py4JNetworkError"
        if is_unanswered and any(module.startswith("py4j.") for module in modules):
            return True
        link = link.__cause__ or link.__context__
    return False


@contextmanager
def unless_spark_has_ended() -> Iterator[None]:
    """For cleaning up, which must not hide how the work ended. A JVM that is gone needs none."""
    try:
        yield
    except Exception as error:
        if not spark_has_ended(error):
            raise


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
        raise ConfigError(f"{subject}: {safe_message(error)}") from None


def error_conditions(error: BaseException) -> list[str]:
    """The error conditions, such as DIVIDE_BY_ZERO, that a Spark error and its causes name, outermost first."""
    return list(dict.fromkeys(re.findall(r"(?:^|: )\[([A-Z]+_[A-Z_.\d]+)\]", str(error), re.MULTILINE)))


def safe_message(error: BaseException) -> str:
    """One line about an error from Spark that is safe to store and show: it holds no row's values."""
    try:
        return _ENDED if spark_has_ended(error) else _retold(error)
    except Exception as second:  # The text of an error from Java is fetched from the JVM.
        if not spark_has_ended(second):
            raise
        return _ENDED


def _retold(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    if is_analysis_error(error) or isinstance(error, OSError):
        first = re.split(r" SQLSTATE|; line \d", lines[0] if lines else type(error).__name__)[0]
        return re.sub(_WORKING_COLUMN, "", first)[:500]
    if too_long := re.search(rf"(?:EXCEPTION\]|RuntimeException:) ({patterns.CAUSE})", str(error)):
        return too_long[1]
    named = error_conditions(error)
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
