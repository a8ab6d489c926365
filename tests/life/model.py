"""Where each row of one target should be, in plain Python."""

from copy import deepcopy
from dataclasses import dataclass, field

MODES = ("append", "overwrite", "overwrite_day", "merge")
BAD = -1


@dataclass
class Contents:
    """All that follows from one version of the target. A RESTORE brings it back whole."""

    rows: dict = field(default_factory=dict)  # By id: the row's run and its value.
    runs: dict = field(default_factory=dict)  # By run: `stands`, or `emptied` once all rows were deleted.
    live: set = field(default_factory=set)  # The records that no rerun or overwrite has superseded.
    replayed: set = field(default_factory=set)
    reloaded: set = field(
        default_factory=set
    )  # The runs of which a replay has loaded a record since they were emptied.


@dataclass
class Model:
    """A record is a run's number and the number of the call that stored it."""

    mode: str
    now: Contents = field(default_factory=Contents)
    versions: dict = field(default_factory=dict)  # The contents of each version that can be restored.
    values: dict = field(default_factory=dict)  # Each stored record's value, as its last correction left it.
    discarded: set = field(default_factory=set)

    def batch(self, run):
        """Ids and values: a good row, a bad one, and for a merge a key that every run updates."""
        return [(10 * run, 1), (10 * run + 1, BAD), *([(0, run)] if self.mode == "merge" else [])]

    def replaces(self, run, other):
        return self.mode == "overwrite" or (self.mode == "overwrite_day" and run % 2 == other % 2)

    def land(self, run, call):
        now = self.now
        now.rows = {key: row for key, row in now.rows.items() if not self.replaces(run, row[0])}
        for key, value in self.batch(run):
            assert self.mode == "merge" or value == BAD or key not in now.rows, "The model itself would double a row."
            if value != BAD and now.rows.get(key, (run,))[0] <= run:
                now.rows[key] = (run, value)
        now.live = {record for record in now.live if record[0] != run and not self.replaces(run, record[0])}
        now.live.add((run, call))
        now.runs[run], self.values[run, call] = "stands", BAD

    def replay(self, records, change):
        for record in records:
            run, self.values[record] = record[0], self.values[record] + change
            if self.values[record] >= 0:
                assert self.mode == "merge" or 10 * run + 1 not in self.now.rows, "A replay has doubled a row."
                self.now.rows[10 * run + 1], self.values[record] = (run, self.values[record]), BAD
                self.now.replayed.add(record)
                self.now.reloaded.add(run)

    def empty(self):
        self.now.rows, self.now.runs, self.now.reloaded = {}, dict.fromkeys(self.now.runs, "emptied"), set()

    def restore(self, version):
        self.now = deepcopy(self.versions[version])

    def status(self, record):
        if record in self.discarded:
            return "discarded"
        return "replayed" if record in self.now.replayed else "pending" if record in self.now.live else "superseded"

    def records(self, *statuses):
        return sorted(record for record in self.values if self.status(record) in statuses)
