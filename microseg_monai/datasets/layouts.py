"""Recognise a dataset's layout and list its cases."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import PathLike
from microseg_monai.datasets.cases import Case, case_name, patient_of
from microseg_monai.datasets.datalists import read_datalist
from microseg_monai.datasets.pairing import MaskIndex, images_in, last_number
from microseg_monai.datasets.public import FOLDER as PUBLIC_FOLDER
from microseg_monai.io.case_tables import read_spacing_table
from microseg_monai.io.formats import stem

_PUBLIC_SCANS = "micro_ultrasound_scans"
_FOLDER_PAIRS = [(_PUBLIC_SCANS, "expert_annotations"), ("images", "masks"), ("images", "labels")]


@dataclass
class Dataset:
    """`validation` is filled only where a datalist names it."""

    path: Path
    layout: str
    train: list[Case]
    test: list[Case] = field(default_factory=list)
    validation: list[Case] = field(default_factory=list)

    @property
    def parts(self) -> dict[str, list[Case]]:
        parts = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: cases for name, cases in parts.items() if cases}

    def leaks(self) -> list[str]:
        """Only patients that a datalist names count, since files are often numbered afresh in each part."""
        named = {part: {patient_of(case) for case in cases if "patient" in case} for part, cases in self.parts.items()}
        shared = {part: patients & named.get("train", set()) for part, patients in named.items() if part != "train"}
        return [
            f"{len(patients)} patients of the {part} part are also in the training part, which flatters its scores."
            for part, patients in shared.items()
            if patients
        ]


def open_dataset(path: PathLike | None) -> Dataset:
    if not path:
        raise InputError("No dataset was given: add --dataset_dir DATA")
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if (root / PUBLIC_FOLDER).is_dir():
        root /= PUBLIC_FOLDER
    dataset = _datalist(root) if root.is_file() else _folders(root)
    if not dataset.parts:
        raise InputError(
            f"{root}: holds no dataset. Expected images/ and masks/ (directly, or under train/ and test/), "
            "the public dataset's folder, an nnU-Net or Decathlon dataset, or a datalist."
        )
    _add_spacing(dataset, root.parent if root.is_file() else root)
    return dataset


def _child(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == name.lower()), None)


def _folders(root: Path) -> Dataset:
    if images := _child(root, "imagesTr"):
        train = _paired(images, _child(root, "labelsTr"), [], channel_suffix=True)
        test_images, test_labels = _child(root, "imagesTs"), _child(root, "labelsTs")
        test = _paired(test_images, test_labels, [], channel_suffix=True) if test_images and test_labels else []
        return Dataset(root, "nnU-Net or Decathlon", train, test)
    train_folder, test_folder = _child(root, "train"), _child(root, "test")
    if train_folder or test_folder:
        train, test = _part(train_folder), _part(test_folder)
    elif (root / "dataset.json").is_file():
        return _datalist(root / "dataset.json")
    else:
        train, test = _part(root), []
    public = any(case.get("public") for case in train + test)
    validation = _part(_child(root, "val") or _child(root, "validation"))
    return Dataset(root, "public micro-ultrasound" if public else "images and masks", train, test, validation)


def is_readers_folder(name: str) -> bool:
    return name.lower().endswith(("non_expert", "_annotations"))


def _part(folder: Path | None) -> list[Case]:
    if not folder:
        return []
    options = [(_child(folder, images), _child(folder, masks)) for images, masks in _FOLDER_PAIRS]
    images, masks = max(options, key=lambda pair: (pair[0] is not None, pair[1] is not None))
    if not images:
        return []
    others = (path for path in sorted(folder.iterdir()) if path.is_dir() and path != masks)
    readers = [path for path in others if is_readers_folder(path.name)]
    return _paired(images, masks, sorted(readers, key=lambda path: "non_expert" not in path.name.lower()))


def _paired(images: Path, masks: Path | None, readers: list[Path], channel_suffix: bool = False) -> list[Case]:
    public = images.name == _PUBLIC_SCANS
    fallbacks = [last_number] if public else []  # its other readers' file names vary
    truth = MaskIndex.of_folder(masks, fallbacks) if masks else MaskIndex([])
    others = [MaskIndex.of_folder(folder, fallbacks) for folder in readers]
    sweeps = (path for path in images.iterdir() if path.is_dir() or path.suffix.lower() in (".dcm", ".zip"))
    cases: list[dict[str, Any]] = []
    for image in sorted([*images_in(images), *(path for path in sweeps if path.name[0] not in "._")]):
        name = stem(image.name).removesuffix("_0000") if channel_suffix else image.name
        case: dict[str, Any] = {"image": str(image), "public": public}
        try:
            case["label"] = str(truth.find(name) or "")
            case["non_expert"] = [str(path) for index in others if (path := index.find(name))]
        except InputError as error:
            case["problem"] = str(error)
        cases.append(case)
    uses = Counter(case.get("label") for case in cases)
    for case in cases:
        if case.get("label") and uses[case["label"]] > 1:
            case["problem"] = f"{case['image']}: shares the mask {case['label']} with another scan"
    return list(cases)


def _datalist(path: Path) -> Dataset:
    return Dataset(path, "datalist", **read_datalist(path))


def _add_spacing(dataset: Dataset, folder: Path) -> None:
    if path := _child(folder, "spacing.csv"):
        table = read_spacing_table(path)
        for cases in dataset.parts.values():
            cases[:] = [{"spacing": table.get([case_name(case), Path(case["image"])]), **case} for case in cases]
