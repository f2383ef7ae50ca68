"""Write one case's folder, without destroying anything that a person changed in it."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import OutputError
from microseg_monai.core.files import file_sha256, write_json, write_text
from microseg_monai.fan.surface import surface
from microseg_monai.io.formats import is_image
from microseg_monai.io.mask_origin import pin_frame_order
from microseg_monai.io.masks import write_mask
from microseg_monai.io.nifti import write_nifti
from microseg_monai.io.pictures import write_picture
from microseg_monai.io.result_files import MASK_FILES, REPLACING_FILE, RESULT_FILE, stored_summary
from microseg_monai.io.stl import write_stl
from microseg_monai.reports.dicom_export import write_dicom
from microseg_monai.reports.pages import case_page
from microseg_monai.reports.pictures import preview
from microseg_monai.results import Result

# What people edit. `result.json` lists each file that we wrote, with a hash for these.
_EDITABLE = (*MASK_FILES, "mask.geometry.json", "reconstruction_mask.nii.gz", "gland.stl")


def mask_was_edited(folder: Path, summary: Mapping[str, Any]) -> bool:
    """If so, the summary's figures are not that mask's."""
    masks = (folder / name for name in MASK_FILES if name in summary["files"])
    return any(path.is_file() and file_sha256(path) != summary["files"][path.name] for path in masks)


class CaseFolder:
    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self.path, self.overwrite = path, overwrite

    def refuse_if_edited(self) -> None:
        ours = self._our_files()
        for path in (self.path / name for name in _EDITABLE if not self.overwrite):
            if path.is_file() and file_sha256(path) not in ours.get(path.name, []):
                raise OutputError(
                    f"{path}: was changed by hand, or not written by `microseg segment`. "
                    "Move it, choose another --output, or add --overwrite."
                )

    def finished(self, run_id: str) -> dict[str, Any] | None:
        """The summary of an earlier run of exactly this work, if all of its files are still there."""
        summary = {} if self.overwrite else stored_summary(self.path)
        whole = summary.get("run_id") == run_id and all((self.path / name).is_file() for name in summary["files"])
        return summary if whole else None

    def update(self, summary: dict[str, Any], identifiers: Mapping[str, str]) -> dict[str, Any]:
        """Lets a finished result follow a scan that was moved."""
        if (updated := summary | dict(identifiers)) != summary:
            write_json(self.path / RESULT_FILE, updated)
        return updated

    def write(self, result: Result, identifiers: Mapping[str, str]) -> dict[str, Any]:
        """Everything is made in a hidden folder first, and `result.json` is moved in last."""
        staged = self.path.with_name(f".partial-{self.path.name}")
        shutil.rmtree(staged, ignore_errors=True)
        try:
            summary: dict[str, Any] = _write_files(staged, result) | dict(identifiers)
            names = sorted(path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file())
            summary["files"] = {name: file_sha256(staged / name) if name in _EDITABLE else None for name in names}
            write_json(staged / RESULT_FILE, summary)
            if self.path.exists():
                self._replace_files(staged, summary)
            else:
                staged.rename(self.path)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        return summary

    def _our_files(self) -> dict[str, list[str | None]]:
        """The hashes that each may have: those of a whole result, or of both sides of a replacement that was killed."""
        ours = stored_summary(self.path, REPLACING_FILE)
        if files := stored_summary(self.path).get("files"):
            for name, digest in (files | {RESULT_FILE: None}).items():
                ours.setdefault(name, []).append(digest)
        return ours

    def _replace_files(self, staged: Path, summary: Mapping[str, Any]) -> None:
        files = summary["files"]
        self.refuse_if_edited()  # again, as someone may have saved a mask while the network ran
        ours, names = self._our_files(), [*files, RESULT_FILE]
        foreign = [name for name in names if (self.path / name).exists() and name not in ours]
        if foreign and not self.overwrite:
            raise OutputError(
                f"{self.path / foreign[0]}: was not written by `microseg segment`. Move it, or add --overwrite."
            )
        users_images = [path for path in self.path.iterdir() if is_image(path) and path.name not in {*ours, *names}]
        is_another_scan = stored_summary(self.path).get("fingerprint") not in (None, summary["fingerprint"])
        if users_images and is_another_scan and not self.overwrite:
            raise OutputError(
                f"{users_images[0]}: may belong to the scan that was here before. Move it, or add --overwrite."
            )
        pin_frame_order(users_images, staged)
        write_json(self.path / REPLACING_FILE, ours | {name: [*ours.get(name, []), files.get(name)] for name in names})
        (self.path / RESULT_FILE).unlink(missing_ok=True)
        for path in list(self.path.rglob("*")):
            if path.relative_to(self.path).as_posix() in ours:
                path.unlink()
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.path / name)
        (self.path / REPLACING_FILE).unlink()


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
