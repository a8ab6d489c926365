"""Load the flights of 2013 through conf/flights.yml, a month to a run, and write the report."""

import sys
from datetime import datetime, timezone
from pathlib import Path

import spark_quality as sq
from spark_quality.spark import local_spark

DEMO = Path(__file__).resolve().parent
MONTHS = {f"2013-{month:02}": month for month in range(1, 13)}
PLACES = ("input", "written", "flagged", "quarantined", "dropped")


def show(label, cells):
    print(f"{label:<8}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def main(spark):
    gate = sq.Gate.from_yaml(DEMO.parent / "conf/flights.yml")
    landed = gate.runs(spark).where("kind = 'write' AND status = 'succeeded'").collect()
    counts = {run.run_id: [run[f"rows_{place}"] for place in PLACES] for run in landed}
    if counts.keys() - MONTHS.keys():
        sys.exit("demo/lake holds other runs, whose rows this would load again. Remove that folder first.")

    def read(name, **options):
        return spark.read.csv(str(DEMO / f"data/{name}.csv"), header=True, **options).localCheckpoint()

    flights = read("flights", nullValue="NA")
    references = {name: read(name) for name in ("airlines", "airports", "planes")}
    anomalies = []
    show("run", PLACES)
    for run_id, month in MONTHS.items():
        if run_id not in counts:  # Only to save time: a run id that has landed writes nothing.
            as_of = datetime(2013 + month // 12, month % 12 + 1, 1, 6, tzinfo=timezone.utc)  # The morning after.
            batch = flights.where(f"month = '{month}'")
            result = gate.write(batch, run_id=run_id, as_of=as_of, source="flights.csv", references=references)
            counts[run_id] = [getattr(result.rows, place) for place in PLACES]
            anomalies += [finding.message for finding in result.findings]
        show(run_id, (f"{count:,}" for count in counts[run_id]))
    show("2013", (f"{sum(column):,}" for column in zip(*counts.values(), strict=True)))
    if anomalies:
        print(f"\nThe monitors found {len(anomalies)} anomalies. The first:", *anomalies[:3], sep="\n  ")
    (DEMO / "report.html").write_text(gate.report(spark), encoding="utf-8")
    print("\nOpen demo/report.html in a browser.")


if __name__ == "__main__":
    with local_spark.start() as session:
        main(session)
