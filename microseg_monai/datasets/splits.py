"""Hold out whole patients for validation."""

from dataclasses import dataclass

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.datasets.cases import Case, patient_of
from microseg_monai.datasets.layouts import open_dataset


@dataclass(frozen=True)
class Split:
    train: list[Case]
    validation: list[Case]


def split_by_patient(dataset_dir: PathLike | None, validation_fraction: float, seed: int = 0) -> Split:
    """Splits the training part. The test part is never returned."""
    dataset = open_dataset(dataset_dir)
    if not dataset.train:
        raise InputError(f"{dataset.path}: has no training part")
    if dataset.validation:
        return Split(dataset.train, dataset.validation)
    patients = sorted({patient_of(case) for case in dataset.train}, key=lambda name: short_hash(f"{seed}:{name}"))
    count = min(max(round(validation_fraction * len(patients)), 1), len(patients) - 1)
    held_out = set(patients[:count]) if validation_fraction > 0 else set()
    return Split(
        [case for case in dataset.train if patient_of(case) not in held_out],
        [case for case in dataset.train if patient_of(case) in held_out],
    )
