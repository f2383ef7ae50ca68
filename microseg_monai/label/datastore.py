"""Scans and labels behind MONAI Label's interface."""

from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

from monailabel.interfaces.datastore import Datastore

from microseg_monai.core.errors import InputError
from microseg_monai.fan.measure import measure
from microseg_monai.io.masks import read_mask
from microseg_monai.label.labels import EXPERT, TAGS, TRAINEE, Labels
from microseg_monai.label.viewing import file_to_show, from_viewer


class SweepDatastore(Datastore):
    """A case is its image's ID and its labels'."""

    def __init__(self, labels: Labels) -> None:
        self.labels, self.cases, self.reader = labels, labels.cases, labels.reader
        self.last_saved: dict[str, Any] = {}

    def name(self) -> str:
        return "Sweeps"

    def description(self) -> str:
        return "Scans, with an expert's and a trainee's labels"

    def refresh(self) -> None:
        self.cases.refresh()

    def list_images(self) -> list[str]:
        return list(self.cases.sources)

    def get_labeled_images(self, label_tag: str | None = None, labels: Any = None) -> list[str]:
        return [case for case in self.cases.sources if self.labels.path(case, label_tag or EXPERT)]

    def get_unlabeled_images(self, label_tag: str | None = None, labels: Any = None) -> list[str]:
        done = {*self.get_labeled_images(label_tag), *self.get_labeled_images(self.reader)}
        return [case for case in self.cases.sources if case not in done]

    def get_image_uri(self, image_id: str) -> str:
        return str(file_to_show(self.labels, image_id))

    def get_image(self, image_id: str, params: Any = None) -> bytes:
        return Path(self.get_image_uri(image_id)).read_bytes()

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        return self.labels.notes(image_id, "image") | {"name": f"{image_id}.nii.gz"}

    def update_image_info(self, image_id: str, info: dict[str, Any]) -> None:
        self.labels.note(image_id, "image", info)

    def get_labels_by_image_id(self, image_id: str) -> dict[str, str]:
        return {tag: image_id for tag in TAGS if self.labels.path(image_id, tag)}

    def get_label_by_image_id(self, image_id: str, tag: str) -> str:
        return self.get_labels_by_image_id(image_id).get(tag, "")

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        return str(self.labels.path(label_id, label_tag) or "")

    def get_label(self, label_id: str, label_tag: str, params: Any = None) -> bytes | None:
        return path.read_bytes() if (path := self.labels.path(label_id, label_tag)) else None

    def get_label_info(self, label_id: str, label_tag: str) -> dict[str, Any]:
        return self.labels.notes(label_id, label_tag) if self.labels.path(label_id, label_tag) else {}

    def update_label_info(self, label_id: str, label_tag: str, info: dict[str, Any]) -> None:
        self.labels.note(label_id, label_tag, info)

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        tag, upload = self.reader if label_tag == EXPERT else label_tag, Path(label_filename)
        try:
            self.labels.path(image_id, tag)
            scan = self.cases.read(image_id)
            mask = from_viewer(self.labels, scan, read_mask(upload, scan))
        except InputError as error:
            case = image_id if image_id in self.cases.names_ever_given else "unknown"
            kept = self.labels.archive(upload, case, "refused")
            raise InputError(f"{str(error).replace(str(upload), 'The label')}. It was kept as {kept}") from error
        measured = measure(scan, mask).summary()
        self.last_saved = {
            key: measured[key] for key in ("volume_ml", "volume_is_lower_bound", "no_volume_reason", "flags")
        }
        self.labels.save(scan, tag, mask, label_info | self.last_saved)
        self.last_saved["stored_as"] = {EXPERT: "the expert's", TRAINEE: "the trainee's"}.get(tag, "the proposal")
        return image_id

    def remove_label(self, label_id: str, label_tag: str) -> None:
        self.labels.remove(label_id, label_tag)

    def datalist(self) -> list[dict[str, Any]]:
        return self.labels.datalist()

    def status(self) -> dict[str, Any]:
        tags = Counter(tag for case in self.cases.sources for tag in self.get_labels_by_image_id(case))
        counts = {"total": len(self.cases.sources), "completed": tags[EXPERT], "label_tags": dict(tags)}
        return counts | {"problems": self.cases.problems}

    def json(self) -> dict[str, Any]:
        def described(case: str) -> dict[str, Any]:
            labels = {tag: {"info": self.labels.notes(case, tag)} for tag in self.get_labels_by_image_id(case)}
            return {"image": {"ext": ".nii.gz", "info": self.get_image_info(case)}, "labels": labels}

        objects = {case: described(case) for case in self.cases.sources}
        return {"name": self.name(), "description": self.description(), "objects": objects}

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise InputError("This app only reads the studies folder. Add, remove or copy scans there yourself.")

    add_image = remove_image = get_dataset_archive = set_name = set_description = _refuse
