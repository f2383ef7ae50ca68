"""Hold out whole patients for validation."""

import logging
from dataclasses import dataclass
from itertools import compress

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.datasets.cases import Case
from microseg_monai.datasets.layouts import Dataset, open_dataset
from microseg_monai.datasets.patients import patient_of, unclear_patients

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    train: list[Case]
    validation: list[Case]


def split_by_patient(
    dataset_dir: PathLike | None, validation_fraction: float, seed: int = 0, fold: int | None = None, folds: int = 5
) -> Split:
    """Splits the training part. The test part is never returned.

    Args:
        dataset_dir: None where a host gives the cases itself.
        fold: the one of `folds` to hold out, in place of `validation_fraction`.
    """
    if not dataset_dir:
        return Split([], [])
    dataset = open_dataset(dataset_dir)
    if not dataset.train:
        raise InputError(f"{dataset.path}: has no training part")
    if fold is not None:
        return _fold(dataset, fold, folds)
    if not dataset.validation:
        return hold_out(dataset.train, validation_fraction, seed)
    for leak in dataset.leaks("validation"):
        logger.warning(leak)
    return Split(dataset.train, dataset.validation)


def hold_out(cases: list[Case], fraction: float, seed: int = 0) -> Split:
    """At least one patient, unless `fraction` is 0 or there is only one."""
    if not fraction:
        return Split(cases, [])
    patients = _shuffled_patients(cases, seed)
    count = min(max(round(fraction * len(patients)), 1), len(patients) - 1)
    return _split(cases, [patient_of(case) in patients[:count] for case in cases])


def _fold(dataset: Dataset, fold: int, folds: int) -> Split:
    """A datalist's own folds stand. Ours do not depend on the seed, so that all runs share them."""
    cases, stated = dataset.train, [case.get("fold") for case in dataset.train]
    if any(number is not None for number in stated):
        with reading(dataset.path, "a datalist whose every training entry has a numbered `fold`"):
            numbers: list[float] = [float(str(number)) for number in stated]
        cause = "no entry has that `fold`, or all have; folds count from 0"
    else:
        patients = _shuffled_patients(cases, seed=0)
        cause = f"it has only {len(patients)} patients"
        numbers = [patients.index(patient_of(case)) % folds for case in cases]
    split = _split(cases, [number == fold for number in numbers])
    if not (split.train and split.validation):
        raise InputError(f"{dataset.path}: cannot hold out fold {fold}: {cause}")
    shared = set(map(patient_of, split.train)) & set(map(patient_of, split.validation))
    if shared and not unclear_patients(cases):
        logger.warning("Fold %d shares %d patients with its training part, which flatters its score", fold, len(shared))
    return split


def _shuffled_patients(cases: list[Case], seed: int) -> list[str]:
    if doubt := unclear_patients(cases):
        raise InputError(f"No patients can be held out: {doubt}")
    return sorted({patient_of(case) for case in cases}, key=lambda name: short_hash(f"{seed}:{name}"))


def _split(cases: list[Case], held_out: list[bool]) -> Split:
    return Split(list(compress(cases, (not held for held in held_out))), list(compress(cases, held_out)))
