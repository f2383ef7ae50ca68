"""The data of a study: what it trains on, and what it scores."""

from dataclasses import dataclass
from pathlib import Path

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike, write_json
from microseg_monai.datasets.cases import Case, digest_of, other_readers
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.patients import unclear_patients
from microseg_monai.datasets.splits import hold_out
from microseg_monai.io.options import GeometryOptions

_DEFAULT_HOLDOUT = 0.2


@dataclass(frozen=True)
class TestSet:
    """`is_published` if the papers' figures are for this very set."""

    name: str
    part: str
    title: str
    path: Path
    cases: list[Case]
    digest: str
    is_published: bool
    notices: list[str]


@dataclass(frozen=True)
class Material:
    training: Path
    training_digest: str
    tests: list[TestSet]


def gather(
    data: PathLike, output: Path, external: PathLike | None, holdout: float | None, options: GeometryOptions
) -> Material:
    """With `holdout`, or without a test part, that share of the training patients is scored in its place."""
    dataset = open_dataset(data)
    options.refuse_shared_rows(dataset.sources)
    training, train, validation, test = Path(data), dataset.train, dataset.validation, dataset.test
    title, notices = f"The test part ({dataset.layout})", dataset.leaks("test")
    if not train:
        raise InputError(f"{dataset.path}: has no training part")
    if held_out := bool(holdout or not test):
        if validation and not holdout:
            test, title, notices = validation, "The validation part", dataset.leaks("validation")
        else:
            split = hold_out(train, holdout or _DEFAULT_HOLDOUT)
            train, test, title = split.train, split.validation, "Patients held out from the training part"
            notices = []
        if not test:
            raise InputError(f"{dataset.path}: has no test part, and too few patients to hold any out")
        training, validation = output / "runs" / f"training-{digest_of(train, True)[:12]}.json", []
        write_json(training, {"training": list(map(_absolute, train))})
    is_public = not held_out and all(case.get("public") for case in test)
    part = "held-out" if held_out else "test"
    if doubt := unclear_patients(test):  # intervals and tests are taken over patients
        raise InputError(f"{dataset.path}: {doubt}")
    tests = [TestSet("test", part, title, dataset.path, test, digest_of(test, True), is_public, notices)]
    if external:
        other = open_dataset(external)
        cases = [case for part in other.parts.values() for case in part]
        is_cch, digest = is_public and "cch" in other.path.resolve().name.lower(), digest_of(cases, True)
        tests.append(TestSet("external", "external", "The external set", other.path, cases, digest, is_cch, []))
    return Material(training, digest_of(train + validation), tests)


def _absolute(case: Case) -> Case:
    paths = {key: str(Path(case[key]).absolute()) for key in ("image", "label", "sidecar") if case.get(key)}
    return {**case, **paths, "non_expert": [str(path.absolute()) for path in other_readers(case)]}
