"""What an annotator can start from: the model's proposal, or the trainee's label."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.fan.measure import measure
from microseg_monai.io.itk import write_itk
from microseg_monai.io.masks import grid_affine, read_mask
from microseg_monai.io.nifti import write_nifti
from microseg_monai.label.labels import EXPERT, PROPOSAL, TRAINEE, Labels
from microseg_monai.label.models import Models
from microseg_monai.label.viewing import to_viewer

LABEL_NAMES = {"prostate": 1}


class _MaskTask(InferTask):
    def __init__(self, labels: Labels, description: str) -> None:
        super().__init__(InferType.SEGMENTATION, LABEL_NAMES, 3, description)
        self.store = labels

    def is_valid(self) -> bool:
        return True

    def _reply(self, request: dict[str, Any], scan: Scan, mask: Mask, about: dict[str, Any]) -> tuple[str, dict]:
        """The server deletes the file once it is sent."""
        as_nrrd = request.get("result_extension") == ".nrrd"
        path = Path(tempfile.gettempdir(), f"{uuid.uuid4().hex}{'.nrrd' if as_nrrd else '.nii.gz'}")
        (write_itk if as_nrrd else write_nifti)(path, mask, grid_affine(scan))
        return str(path), about | {"label_names": LABEL_NAMES}


class Propose(_MaskTask):
    def __init__(self, labels: Labels, models: Models) -> None:
        super().__init__(labels, "Segments the prostate, and gives its volume")
        self.models = models

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict]:
        image, cases = request["image"], self.store.cases
        uploaded = image not in cases.sources and Path(image).parent == Path(tempfile.gettempdir())
        result = self.models.pipeline(Path(image) if uploaded else cases.read(image))
        mask = result.mask if uploaded else to_viewer(self.store, result.scan, result.mask)
        # The proposal that the expert corrected is what shows the hard region, so a later one does not replace it.
        if not uploaded and not self.store.path(image, EXPERT):
            self.store.save(result.scan, PROPOSAL, result.mask, {"model": result.model})
        return self._reply(request, result.scan, mask, result.summary())


class ShowTrainee(_MaskTask):
    def __init__(self, labels: Labels) -> None:
        super().__init__(labels, "Loads the trainee's label, for the expert to correct")

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict]:
        if not (path := self.store.path(request["image"], TRAINEE)):
            raise InputError(f"Case {request['image']} has no trainee's label")
        scan = self.store.cases.read(request["image"])
        if self.store.notes(scan.name, TRAINEE).get("fingerprint") not in (None, scan.fingerprint()):
            raise InputError(f"{path}: was drawn on another scan than case {scan.name} now is")
        mask = read_mask(path, scan)
        return self._reply(request, scan, to_viewer(self.store, scan, mask), measure(scan, mask).summary())
