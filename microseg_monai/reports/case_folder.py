"""Write one case's folder, without destroying anything that a person changed in it."""

import json
import tempfile
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import OutputError, reading
from microseg_monai.core.files import file_sha256, write_json, write_text
from microseg_monai.fan.surface import surface
from microseg_monai.io.masks import write_mask
from microseg_monai.io.nifti import write_nifti
from microseg_monai.io.pictures import write_picture
from microseg_monai.io.search import RESULT_FILE
from microseg_monai.io.stl import write_stl
from microseg_monai.reports.dicom_export import write_dicom
from microseg_monai.reports.pages import case_page
from microseg_monai.reports.pictures import preview
from microseg_monai.results import Result

# What people edit. `result.json` lists each file that we wrote, with a hash for these.
_EDITABLE = ("mask.nii.gz", "mask.png", "mask.geometry.json", "reconstruction_mask.nii.gz", "gland.stl")


def stored_summary(folder: Path) -> dict[str, Any]:
    if not (folder / RESULT_FILE).is_file():
        return {}
    with reading(folder / RESULT_FILE, "an earlier result", OutputError):
        return dict(json.loads((folder / RESULT_FILE).read_bytes()))


def refuse_if_edited(folder: Path) -> None:
    written = stored_summary(folder).get("files", {})
    for path in (folder / name for name in _EDITABLE):
        if path.is_file() and file_sha256(path) != written.get(path.name):
            raise OutputError(
                f"{path}: was changed by hand, or not written by `microseg segment`. "
                "Move it, choose another --output, or add --overwrite."
            )


def write_case(folder: Path, result: Result, source_id: str | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Everything is made in a hidden folder first, and `result.json` is moved in last."""
    if not overwrite:
        refuse_if_edited(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as temporary:
        staged = Path(temporary, "case")
        summary = _write_files(staged, result) | {"source_id": source_id}
        names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
        summary["files"] = {name: file_sha256(staged / name) if name in _EDITABLE else None for name in names}
        write_json(staged / RESULT_FILE, summary)
        if folder.exists():
            _replace_files(folder, staged, [*names, RESULT_FILE], overwrite)
        else:
            staged.rename(folder)
    return summary


def _replace_files(folder: Path, staged: Path, names: list[str], overwrite: bool) -> None:
    earlier = stored_summary(folder).get("files", {})
    foreign = [
        name for name in names if (folder / name).exists() and name not in (*earlier, *[RESULT_FILE] * bool(earlier))
    ]
    if foreign and not overwrite:
        raise OutputError(f"{folder / foreign[0]}: was not written by `microseg segment`. Move it, or add --overwrite.")
    for path in list(folder.rglob("*")):
        if path.relative_to(folder).as_posix() in earlier:
            path.unlink()
    (folder / RESULT_FILE).unlink(missing_ok=True)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)


def _write_files(folder: Path, result: Result) -> dict[str, Any]:
    scan, volume = result.scan, result.reconstruction
    write_mask(folder, result.mask, scan)
    caption = "Model trained on synthetic phantoms" if result.model["trained_on_phantoms"] else ""
    write_picture(folder / "preview.png", preview(scan, result.mask, result.measurements.areas_px, caption))
    if volume:
        title = volume.axes if volume.in_patient_axes else "probe axes, NOT the patient's: x across, y away, z along"
        write_nifti(folder / "reconstruction.nii.gz", volume.image, volume.affine, description=title)
        write_nifti(folder / "reconstruction_mask.nii.gz", volume.mask, volume.affine, description=title)
        write_stl(folder / "gland.stl", surface(volume), f"mm, {title}")
    summary = result.summary() | {
        "axes": volume.axes if volume else None,
        "dicom_note": write_dicom(folder / "dicom", result),
    }
    write_text(folder / "report.html", case_page(result, summary))
    return summary
