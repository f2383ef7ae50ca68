"""Recognise a dataset's layout and list its cases."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import PathLike
from microseg_monai.datasets.cases import Case, case_name
from microseg_monai.datasets.datalists import PARTS, read_datalist
from microseg_monai.datasets.pairing import MaskIndex, images_in, last_number
from microseg_monai.datasets.patients import name_by_dicom_tags, patient_of
from microseg_monai.datasets.public import FOLDER as PUBLIC_FOLDER
from microseg_monai.io.case_tables import read_spacing_table
from microseg_monai.io.formats import stem
from microseg_monai.io.search import glance
from microseg_monai.io.source import ScanSource

_PUBLIC_SCANS = "micro_ultrasound_scans"
_NON_EXPERT = r"non[-_ ]?expert(_annotations)?$"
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

    @property
    def sources(self) -> Iterator[ScanSource]:
        """As far as a table needs to know them."""
        return (_source(case) for cases in self.parts.values() for case in cases)

    def leaks(self, *parts: str) -> list[str]:
        """Only patients that a datalist or a tag names count, since files are often numbered afresh in each part."""
        named = {part: {patient_of(case) for case in cases if "patient" in case} for part, cases in self.parts.items()}
        shared = {part: patients & named.get("train", set()) for part, patients in named.items() if part != "train"}
        return [
            f"{len(patients)} patients of the {part} part are also in the training part, which flatters its scores."
            for part, patients in shared.items()
            if patients and part in parts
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
    name_by_dicom_tags(list(dataset.parts.values()))
    _add_spacing(dataset, root.parent if root.is_file() else root)
    return dataset


def _child(folder: Path, *names: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() in map(str.lower, names)), None)


def _lists_validation(path: Path) -> bool:
    with reading(path, "a datalist"):
        return path.is_file() and bool(json.loads(path.read_bytes()).get("validation"))


def _folders(root: Path) -> Dataset:
    if images := _child(root, "imagesTr"):
        train = _paired(images, _child(root, "labelsTr"), [], channel_suffix=True)
        test_images, test_labels = _child(root, "imagesTs"), _child(root, "labelsTs")
        test = _paired(test_images, test_labels, [], channel_suffix=True) if test_images and test_labels else []
        if _lists_validation(root / "dataset.json"):
            listed = _datalist(root / "dataset.json")
            return replace(listed, test=listed.test or test)
        return Dataset(root, "nnU-Net or Decathlon", train, test)
    train, validation, test = (_part(_child(root, *names)) for names in PARTS.values())
    if not (train or test) and (root / "dataset.json").is_file():
        return _datalist(root / "dataset.json")
    train = train or _part(root)
    public = any(case.get("public") for case in train + test)
    return Dataset(root, "public micro-ultrasound" if public else "images and masks", train, test, validation)


def is_readers_folder(name: str, public: bool) -> bool:
    """Elsewhere than in the public dataset, `*_annotations` may hold lesions."""
    return bool(re.search(_NON_EXPERT, name.lower())) or (public and name.lower().endswith("_annotations"))


def _part(folder: Path | None) -> list[Case]:
    if not (folder and folder.is_dir()):
        return []
    options = [(_child(folder, images), _child(folder, masks)) for images, masks in _FOLDER_PAIRS]
    images, masks = max(options, key=lambda pair: (pair[0] is not None, pair[1] is not None))
    if not images:
        return []
    others = (path for path in sorted(folder.iterdir()) if path.is_dir() and path != masks)
    readers = [path for path in others if is_readers_folder(path.name, images.name == _PUBLIC_SCANS)]
    return _paired(images, masks, sorted(readers, key=lambda path: not re.search(_NON_EXPERT, path.name.lower())))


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
    """A part's own table comes before the dataset's."""
    parts_of = defaultdict(list)
    for part, cases in dataset.parts.items():
        own = _child(folder, *PARTS[part])
        if path := (own and own.is_dir() and _child(own, "spacing.csv")) or _child(folder, "spacing.csv"):
            parts_of[path].append(cases)
    for path, parts in parts_of.items():
        table = read_spacing_table(path)
        table.refuse_shared_rows(_source(case) for cases in parts for case in cases)
        for cases in parts:
            cases[:] = [{"spacing": table.of(_source(case)), **case} for case in cases]


def _source(case: Case) -> ScanSource:
    image = Path(case["image"])
    name = case_name(case).removesuffix("_0000") if image.parent.name in ("imagesTr", "imagesTs") else case_name(case)
    return glance(name, image)
