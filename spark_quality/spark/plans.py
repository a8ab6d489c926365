"""What a frame's query plan says about the files and tables that it reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from spark_quality.spark.capabilities import is_connect

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FEW_PARTITIONS, _FEW_BYTES = 4, 4 * 2**20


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


def file_bytes(files: DataFrame) -> int | None:
    """The size of the files that a reader has listed, which costs no job. Spark Connect does not tell."""
    return None if is_connect(files) else int(str(files._jdf.queryExecution().analyzed().stats().sizeInBytes()))


def is_small(checkpointed: DataFrame) -> bool:
    """Whether a checkpoint has few partitions, and a few megabytes by Spark's estimate. Spark Connect tells neither.

    The estimate alone would not do: it misses the rows that an explode or a function makes out of a few.
    """
    if is_connect(checkpointed):
        return False
    plan = checkpointed._jdf.queryExecution().analyzed()
    return bool(plan.rdd().getNumPartitions() <= _FEW_PARTITIONS and int(str(plan.stats().sizeInBytes())) < _FEW_BYTES)


def reads_little(frame: DataFrame) -> bool:
    """Whether a frame has one source, of a few megabytes by Spark's estimate. Spark Connect does not tell."""
    if is_connect(frame):
        return False
    leaves = frame._jdf.queryExecution().analyzed().collectLeaves()
    is_sized = leaves.size() == 1 and leaves.head().nodeName() in ("LogicalRelation", "LocalRelation", "Range")
    return bool(is_sized and int(str(leaves.head().computeStats().sizeInBytes())) < _FEW_BYTES)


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
