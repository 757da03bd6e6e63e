"""Judges a chaos run from its workers' logs alone, and shares no code with Weir.

It reads JSON lines on standard input, in any order, with times in microseconds:

    produced  count                                  the values are 0 to count - 1,
                                                     or "uncounted" if Kafka may lose them
    cap       at, cap                                before an edit is published
    fault     at, kind                               when the fault is over
    killed    at, worker
    start     at, worker, batch, deadline, records   each a partition, a key and a value
    done      at, worker, batch

It prints a report as JSON, and exits with 1 if a guarantee is broken.
"""

import json
import statistics
import sys
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

SECOND = 1_000_000

# Records that went out under a higher cap stay until their deadline, which is 4 s away.
LOWERING_TAKES = 6 * SECOND

Events = dict[str, list[dict[str, Any]]]


@dataclass
class Batch:
    start: int
    left: int
    done: int | None
    records: list[tuple[int, str, str]]


def read_batches(events: Events) -> list[Batch]:
    done = {(it["worker"], it["batch"]): it["at"] for it in events["done"]}
    killed = {it["worker"]: it["at"] for it in events["killed"]}
    batches = []
    for it in events["start"]:
        end = done.get((it["worker"], it["batch"]))
        ends = [it["deadline"], end, killed.get(it["worker"])]
        left = min(at for at in ends if at is not None)
        batches.append(Batch(it["at"], left, end, it["records"]))
    return batches


def finished(batches: list[Batch]) -> list[tuple[int, Batch]]:
    timed = [(it.done, it) for it in batches if it.done is not None]
    return sorted(timed, key=lambda it: it[0])


def check_records(batches: list[Batch], count: int) -> dict[str, int]:
    """A record is out of order if it is first done after a later one of its key."""
    seen: set[int] = set()
    newest: dict[str, int] = {}
    duplicates = out_of_order = 0
    for _, batch in finished(batches):
        for _, key, text in batch.records:
            if text == "uncounted":
                continue
            value = int(text)
            if value in seen:
                duplicates += 1
                continue
            seen.add(value)
            out_of_order += value < newest.get(key, -1)
            newest[key] = max(value, newest.get(key, -1))
    lost = sum(value not in seen for value in range(count))
    return {"lost": lost, "outOfOrder": out_of_order, "duplicates": duplicates}


def check_cap(batches: list[Batch], events: Events) -> dict[str, int]:
    edits = sorted((it["at"], it["cap"]) for it in events["cap"])
    ends = [at + LOWERING_TAKES for at, _ in edits[1:]] + [sys.maxsize]
    changes = []
    for it in batches:
        if it.start < it.left:
            changes += [(it.start, len(it.records)), (it.left, -len(it.records))]
    in_flight = overshoot = peak_percent = 0
    for at, change in sorted(changes):
        in_flight += change
        cap = max(cap for (since, cap), end in zip(edits, ends) if since <= at < end)
        overshoot = max(overshoot, in_flight - cap)
        peak_percent = max(peak_percent, 100 * in_flight // cap)
    return {"overshoot": overshoot, "peakPercentOfCap": peak_percent}


def recovery(batches: list[Batch], events: Events) -> dict[str, dict[str, float]]:
    """From the end of a fault until every partition has finished a further record."""
    progress = defaultdict(list)
    for at, batch in finished(batches):
        for partition in {record[0] for record in batch.records}:
            progress[partition].append(at)
    seconds = defaultdict(list)
    for fault in events["fault"]:
        at = fault["at"]
        moves = [it[bisect_left(it, at)] for it in progress.values() if it[-1] >= at]
        seconds[fault["kind"]].append((max(moves, default=at) - at) / SECOND)
    return {
        kind: {"median": round(statistics.median(it), 1), "worst": round(max(it), 1)}
        for kind, it in sorted(seconds.items())
    }


def main() -> int:
    events: Events = defaultdict(list)
    for line in sys.stdin:
        event = json.loads(line)
        events[event["event"]].append(event)
    batches, count = read_batches(events), events["produced"][0]["count"]
    counts = check_records(batches, count) | check_cap(batches, events)
    report = {"records": count, "faults": len(events["fault"]), **counts}
    print(json.dumps({**report, "secondsToRecover": recovery(batches, events)}))
    broken = [name for name in ("lost", "overshoot", "outOfOrder") if counts[name]]
    for name in broken:
        print(f"{name}: {counts[name]}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
