"""Judges a chaos run from its workers' logs alone, and shares no code with Weir.

It reads JSON lines on standard input, in any order, with times in microseconds:

    produced  count                                  the values are 0 to count - 1,
                                                     or "uncounted" if Kafka may lose them,
                                                     or "unwanted" if a filter rejects them
    cap       at, cap                                before an edit is published
    seek      at, first, end                         likewise; those values are to go again
    begins    at, kind                               when a fault does
    fault     at, kind                               when it is over
    killed    at, worker
    start     at, worker, batch, deadline, records   each a partition, a key and a value
    done      at, worker, batch, failed              the values that are to be retried

It prints a report as JSON, and exits with 1 if a guarantee is broken.
"""

import json
import statistics
import sys
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

SECOND = 1_000_000

# Records that went out under a higher cap stay until their deadline, which is 4 s away.
LOWERING_TAKES = 6 * SECOND

UNCOUNTED, UNWANTED = -1, -2
MARKS = {"uncounted": UNCOUNTED, "unwanted": UNWANTED}

Events = dict[str, list[dict[str, Any]]]


class Records:
    """A batch's, in arrays, since there may be many millions."""

    def __init__(self, records: list[tuple[int, str, str]], keys: dict[str, int]):
        self.partitions = {partition for partition, _, _ in records}
        self.keys = array("i", [keys.setdefault(it[1], len(keys)) for it in records])
        self.values = array("i", [MARKS.get(it[2]) or int(it[2]) for it in records])


@dataclass
class Batch:
    start: int
    left: int
    done: int | None
    records: Records
    failed: set[int]

    def accepted(self) -> list[tuple[int, int]]:
        each = zip(self.records.keys, self.records.values)
        return [it for it in each if it[1] >= 0 and it[1] not in self.failed]


def read_events() -> Events:
    events: Events = defaultdict(list)
    keys: dict[str, int] = {}
    for line in sys.stdin:
        event = json.loads(line)
        if "records" in event:
            event["records"] = Records(event["records"], keys)
        events[event["event"]].append(event)
    return events


def read_batches(events: Events) -> list[Batch]:
    done = {(it["worker"], it["batch"]): it for it in events["done"]}
    killed = {it["worker"]: it["at"] for it in events["killed"]}
    batches = []
    for it in events["start"]:
        end = done.get((it["worker"], it["batch"]), {})
        ends = [it["deadline"], end.get("at"), killed.get(it["worker"])]
        left = min(at for at in ends if at is not None)
        failed = set(end.get("failed", []))
        batches.append(Batch(it["at"], left, end.get("at"), it["records"], failed))
    return batches


class Seek:
    """Each of its values must be delivered after it, and may be repeated once for that."""

    def __init__(self, event: dict[str, int]):
        self.at, self.first, self.end = event["at"], event["first"], event["end"]
        self.owed = bytearray([1]) * (self.end - self.first)
        self.repeatable = self.owed.copy()

    def note(self, value: int, is_repeat: bool) -> bool:
        """Whether it accounts for this repeat."""
        if not self.first <= value < self.end:
            return False
        place = value - self.first
        self.owed[place] = 0
        if is_repeat and self.repeatable[place]:
            self.repeatable[place] = 0
            return True
        return False


def finished(batches: list[Batch]) -> list[tuple[int, Batch]]:
    timed = [(it.done, it) for it in batches if it.done is not None]
    return sorted(timed, key=lambda it: it[0])


def last_begun(events: Events, at: int) -> str:
    begun = [(it["at"], str(it["kind"])) for it in events["begins"] if it["at"] <= at]
    return max(begun, default=(0, "Nothing"))[1]


def check_records(batches: list[Batch], events: Events, count: int) -> dict[str, Any]:
    """A record is out of order if it is first done after a later one of its key."""
    seeks = [Seek(it) for it in events["seek"]]
    seen = bytearray(count)
    newest: dict[int, int] = {}
    replayed = out_of_order = 0
    duplicates: Counter[str] = Counter()
    for _, batch in finished(batches):
        earlier_seeks = [it for it in seeks if it.at < batch.start]
        cause = last_begun(events, batch.start)
        for key, value in batch.accepted():
            is_duplicate = bool(seen[value])
            for seek in earlier_seeks:
                if seek.note(value, is_duplicate):
                    is_duplicate = False
                    replayed += 1
            duplicates[cause] += is_duplicate
            if seen[value]:
                continue
            seen[value] = 1
            if value < newest.get(key, -1):
                out_of_order += 1
            else:
                newest[key] = value
    return {
        "lost": seen.count(0),
        "outOfOrder": out_of_order,
        "duplicates": duplicates.total(),
        "duplicatesAfter": dict(duplicates.most_common()),
        "retried": sum(len(it.failed) for it in batches),
        "replayedBySeeks": replayed,
        "missedBySeeks": sum(it.owed.count(1) for it in seeks),
        "unwanted": sum(it.records.values.count(UNWANTED) for it in batches),
    }


def check_cap(batches: list[Batch], events: Events) -> dict[str, int]:
    edits = sorted((it["at"], it["cap"]) for it in events["cap"])
    ends = [at + LOWERING_TAKES for at, _ in edits[1:]] + [sys.maxsize]
    changes = []
    for it in batches:
        if it.start < it.left:
            size = len(it.records.values)
            changes += [(it.start, size), (it.left, -size)]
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
        for partition in batch.records.partitions:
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
    events = read_events()
    batches, count = read_batches(events), events["produced"][0]["count"]
    counts = check_records(batches, events, count) | check_cap(batches, events)
    report = {"records": count, "faults": len(events["fault"]), **counts}
    print(json.dumps({**report, "secondsToRecover": recovery(batches, events)}))
    guarantees = ("lost", "overshoot", "outOfOrder", "missedBySeeks", "unwanted")
    broken = [name for name in guarantees if counts[name]]
    for name in broken:
        print(f"{name}: {counts[name]}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
