"""Read a whole dataset and say what is in it and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tqdm import tqdm

from microseg_monai.core.errors import InputError, unwrapped
from microseg_monai.datasets.cases import Case, load_case, other_readers
from microseg_monai.datasets.layouts import Dataset
from microseg_monai.datasets.patients import patient_of, unclear_patients
from microseg_monai.io.options import GeometryOptions

Outcome = TypeVar("Outcome")


def try_each(cases: Sequence[Case], work: Callable[[Case], Outcome], title: str) -> tuple[list[Outcome], list[str]]:
    """Go on past bad cases, so that the user hears of them all at once."""
    outcomes, problems = [], []
    for case in tqdm(cases, desc=title, unit="case", disable=None, leave=False):
        try:
            with unwrapped():
                outcomes.append(work(case))
        except InputError as error:
            problems.append(str(error))
    return outcomes, problems


@dataclass
class Findings:
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_dataset(dataset: Dataset, options: GeometryOptions, label: int | str | None = None) -> Findings:
    findings = Findings(warnings=dataset.leaks(*dataset.parts))
    options.refuse_shared_rows(dataset.sources)
    copies: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def describe(case: Case) -> dict[str, Any]:
        labelled = load_case(case, options, label)
        scan = labelled.scan
        return {
            "image": case["image"],
            "content": scan.content_hash(),
            "frames": len(scan.frames),
            "frames_with_gland": int(labelled.truth.any(axis=(1, 2)).sum()),
            "with_second_reader": bool(labelled.other_readers),
            "spacing": scan.geometry.sources.get("spacing_mm", "unknown"),
        }

    for part, cases in dataset.parts.items():
        facts, problems = try_each(cases, describe, f"Checking {part}")
        findings.problems += problems
        if facts and not any(fact["frames_with_gland"] for fact in facts):
            findings.problems.append(f"Every mask of the {part} part is empty; check them, and --label")
        findings.warnings += filter(None, [unclear_patients(cases)])
        findings.warnings += [f"{fact['image']}: its mask is empty" for fact in facts if not fact["frames_with_gland"]]
        findings.parts[part] = {
            "cases": len(cases),
            "patients": len({patient_of(case) for case in cases}),
            **{key: sum(fact[key] for fact in facts) for key in ("frames", "frames_with_gland", "with_second_reader")},
            "readers": dict(Counter(path.parent.name for case in cases for path in other_readers(case))),
            "spacing": dict(Counter(fact["spacing"] for fact in facts)),
        }
        for fact in facts:
            copies[fact["content"]].append((part, fact["image"]))
    findings.warnings += [
        f"{' and '.join(image for _, image in paths)} are the same scan, in {' and '.join(dict(paths))}"
        for paths in copies.values()
        if len(paths) > 1
    ]
    return findings
