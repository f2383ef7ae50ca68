"""From every run's per-case scores to a study's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean, stdev
from typing import Any, TypeAlias

from microseg_monai.metrics.statistics import bootstrap_interval, by_patient, paired_tests

Row: TypeAlias = dict[str, Any]

METRICS = (
    "paper_dice",
    "paper_hd95_mm",
    "strict_dice",
    "strict_hd95_mm",
    "strict_hd95_px",
    "strict_hard_region_error",
)


@dataclass(frozen=True)
class Entrant:
    """A variant, with one record per seed, or a reader with one. `indices` are its cases' places in the test set."""

    name: str
    title: str
    records: Sequence[Mapping[str, Any]]
    published: Mapping[str, tuple[float, float]]
    indices: Sequence[int]

    def per_case(self, metric: str) -> dict[int, tuple[str, float]]:
        """The patient, and the mean over the seeds. Millimetres are given only if every case has them."""
        found = {}
        for index, *rows in zip(self.indices, *(record["cases"] for record in self.records), strict=True):
            if values := [row[metric] for row in rows if row[metric] is not None]:
                found[index] = rows[0]["patient"], fmean(values)
            elif metric == "strict_hd95_mm" and any(row["strict_frames_scored"] for row in rows):
                return {}
        return found

    def against(self, other: "Entrant", metric: str) -> Row:
        """On the cases that both have a score for."""
        ours, theirs = self.per_case(metric), other.per_case(metric)
        shared = [index for index in ours if index in theirs]
        first, second = (by_patient([(ours[i][0], side[i][1]) for i in shared]) for side in (ours, theirs))
        return paired_tests(first, second)

    def figures(self, metric: str) -> Row:
        scores = by_patient(list(self.per_case(metric).values()))
        per_seed = [[row[metric] for row in record["cases"] if row[metric] is not None] for record in self.records]
        means = [fmean(values) for values in per_seed if values and scores]
        low, high = bootstrap_interval(scores)
        return {
            metric: fmean(value for cases in scores.values() for value in cases) if scores else None,
            f"{metric}_low": low,
            f"{metric}_high": high,
            f"{metric}_seed_sd": stdev(means) if len(means) > 1 else None,
        }

    def summary(self) -> Row:
        first = self.records[0]
        row: Row = {"variant": self.name, "title": self.title, "seeds": len(self.records) if "seed" in first else None}
        row |= {"cases": len(first["cases"]), "patients": len({case["patient"] for case in first["cases"]})}
        for metric in METRICS:
            row |= self.figures(metric)
        for count in ("strict_missed_frames", "strict_spurious_frames"):
            row[count] = fmean(sum(case[count] for case in record["cases"]) for record in self.records)
        row |= {key: first.get(key) for key in ("epochs", "exact_paper", "parameters", "multiply_adds")}
        quoted = (f"{source}: {dice:.3f} / {hd95:.2f} mm" for source, (dice, hd95) in self.published.items())
        return row | {"published_by_the_authors": "; ".join(quoted)}


@dataclass(frozen=True)
class StudyTables:
    """For one test set."""

    name: str
    title: str
    entrants: Sequence[Entrant]
    reference: str
    disagreement: Sequence[Row]
    own_notices: Sequence[str]

    @cached_property
    def summary(self) -> list[Row]:
        return [entrant.summary() for entrant in self.entrants]

    @cached_property
    def comparisons(self) -> list[Row]:
        """Every pair, with the reference second, so that a difference is against it."""
        ordered = sorted(self.entrants, key=lambda entrant: entrant.name == self.reference)
        return [
            {"variant": first.name, "against": second.name, "metric": metric} | tests
            for first, second in combinations(ordered, 2)
            for metric in METRICS
            if (tests := first.against(second, metric))["patients"]
        ]

    @property
    def cases(self) -> Iterator[Row]:
        for entrant in self.entrants:
            for record in entrant.records:
                yield from ({"variant": entrant.name, "seed": record.get("seed"), **row} for row in record["cases"])

    @property
    def runs(self) -> Iterator[Row]:
        keys = ("seed", "epochs", "training_seconds", "weights_sha256")
        for entrant in self.entrants:
            trained = (record for record in entrant.records if "seed" in record)
            yield from ({"variant": entrant.name} | {key: record[key] for key in keys} for record in trained)

    @property
    def notices(self) -> list[str]:
        of_runs = {text for each in self.entrants for record in each.records for text in record.get("notices", ())}
        return [*self.own_notices, *sorted(of_runs)]
