"""The whole product on synthetic sweeps, with no download."""

import logging
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import OutputError
from microseg_monai.core.files import write_json, write_text
from microseg_monai.core.scan import PHANTOM_MARK
from microseg_monai.io.dicom.phantom_series import write_phantom_series
from microseg_monai.io.nifti import write_nifti
from microseg_monai.io.result_files import stored_summary
from microseg_monai.io.sidecars import write_sidecar
from microseg_monai.phantom import Phantom, make_phantom
from microseg_monai.workflows.segmenter import segment_all
from microseg_monai.workflows.training import train

logger = logging.getLogger(__name__)

_MARKER = "README.txt"
_ABOUT = "Made by `microseg demo`. Every scan and label here is synthetic.\n"
_TRAINING_PHANTOMS, _UNSEEN_SEED = 16, 99


def write_phantom_case(folder: Path, phantom: Phantom) -> None:
    """Into a dataset's `images/`, `masks/` and `non_expert/`."""
    name = f"{phantom.scan.name}.nii.gz"
    parts = {"images": phantom.scan.frames, "masks": phantom.truth, "non_expert": phantom.second_reader}
    for part, frames in parts.items():
        write_nifti(folder / part / name, frames, description=PHANTOM_MARK)
    write_sidecar(folder / "images" / name, phantom.scan)


def run_demo(output: Path, epochs: int = 14) -> Path:
    """Returns the report's path."""
    marker = output / _MARKER
    if output.is_dir() and any(output.iterdir()) and not (marker.is_file() and marker.read_text() == _ABOUT):
        raise OutputError(f"{output}: is not empty, and not an earlier demo. Choose another --output.")
    write_text(marker, _ABOUT)

    logger.info("Making %d phantoms to train on, and an unseen one as a DICOM sweep", _TRAINING_PHANTOMS)
    for seed in range(_TRAINING_PHANTOMS):
        write_phantom_case(output / "phantoms", make_phantom(seed, frames=14))
    unseen = make_phantom(_UNSEEN_SEED, frames=100, shape=(480, 684))
    write_phantom_series(output / "sweep", unseen.scan)
    geometry = {"profile": output / "profile.json"}
    write_json(geometry["profile"], {"positive_angles_towards": "right", "columns_towards": "head"})

    logger.info("Training the lite network from scratch")
    settings: dict[str, Any] = {"epochs": epochs, "pretrained": "none", "geometry": geometry, "overwrite": True}
    train(output / "phantoms", output / "model", "lite", **settings)

    (case,) = segment_all(output / "sweep", output / "model", output / "results", geometry=geometry)
    truth, found = unseen.gland.volume_ml, stored_summary(case)["volume_ml"]
    logger.info("The phantom's true volume is %.1f ml%s", truth, f" (error {found / truth - 1:+.1%})" if found else "")
    return case / "report.html"
