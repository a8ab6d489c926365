"""The gate's own columns, which travel beside a batch's from the engine to the lake."""

ROW = "_dq_row"  # A number that is unique within the batch.

# In a merge: whether the row deletes its key, gives way to a newer row, or wins whatever the stored row's order.
DELETE, SUPERSEDED, FORCED = "_dq_delete", "_dq_superseded", "_dq_forced"

# A replayed record brings these: its id, its corrected JSON, whether it is a copy, whether a fix changed its key, and
# the names of the rules on neighbours that it broke with the values that it still has.
RECORD_ID, CORRECTION, IN_TARGET, MOVED = "_dq_record_id", "_dq_correction", "_dq_in_target", "_dq_moved"
STILL_BROKEN = "_dq_still_broken"
UNREADABLE = "_dq_unreadable"  # Whether some value of the stored record could not be read back.
REPLAYED = (RECORD_ID, CORRECTION, IN_TARGET, MOVED, STILL_BROKEN, UNREADABLE)

VIOLATIONS = "array<struct<rule: string, action: string, message: string, values: map<string, string>>>"


def is_ours(column: str) -> bool:
    return column.lower().startswith("_dq_")
