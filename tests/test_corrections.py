"""A corrected mask is measured with its own scan, in its own frame order, and with the latest geometry."""

import shutil

import numpy as np
import pytest

from microseg_monai import MicrosegError, measure_mask, segment_all
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.phantom import make_phantom
from tests.helpers import microseg, read_json, rows, save_nifti, save_series, write_json

# Uneven, so that a reversed mask has another volume.
ANGLES = np.concatenate([np.arange(-60, 0, 4.0), np.arange(0, 61, 8.0)])


@pytest.fixture
def descending(tmp_path):
    """Stored against its angles, with two angle tags that disagree."""
    datasets = list(phantom_datasets(make_phantom(50, angles=ANGLES).scan))[::-1]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber = number
        dataset.ImagePositionPatient = [0, 0, round(float(dataset.SliceLocation) / 2, 3)]
    return save_series(tmp_path / "sweep", datasets)


def volume(scan, mask, **options):
    return measure_mask(scan, mask, **options)["volume_ml"]


def test_a_correction_keeps_its_frames_when_a_rerun_reorders_them(model, descending, tmp_path):
    (case,) = segment_all(descending, model, tmp_path / "out")
    corrected = shutil.copy(case / "mask.nii.gz", case / "corrected.nii.gz")
    before = volume(descending, corrected, angle_tag="SliceLocation")
    segment_all(descending, model, tmp_path / "out", geometry={"angle_tag": "SliceLocation"})
    assert volume(descending, corrected) == pytest.approx(before)
    segment_all(descending, model, tmp_path / "out", geometry={"angle_tag": "ImagePositionPatient"})
    assert volume(descending, corrected) == pytest.approx(before / 2)
    with pytest.raises(MicrosegError, match="in another order"):
        volume(case / "frames.nii.gz", corrected)


@pytest.mark.parametrize("by_profile", [False, True])
def test_another_angle_tag_replaces_a_results_angles(by_profile, model, descending, tmp_path):
    def tag(name):
        return (
            {"profile": write_json(tmp_path / "site.json", {"angle_tag": name})} if by_profile else {"angle_tag": name}
        )

    (case,) = segment_all(descending, model, tmp_path / "out", geometry=tag("ImagePositionPatient"))
    mask, frames, first = case / "mask.nii.gz", case / "frames.nii.gz", read_json(case / "result.json")["volume_ml"]
    assert volume(frames, mask, **tag("ImagePositionPatient")) == pytest.approx(first)
    assert volume(descending, mask, **tag("SliceLocation")) == pytest.approx(2 * first)
    if by_profile:
        assert volume(frames, mask, **tag("SliceLocation")) is None
        stack = write_json(tmp_path / "stack.json", {"geometry": "stack"})
        assert measure_mask(descending, mask, profile=stack)["geometry"]["kind"] == "stack"
    for options in () if by_profile else (tag("SliceLocation"), {"angles": ANGLES[::-1].tolist()}):
        with pytest.raises(MicrosegError, match="give its DICOM source"):
            volume(frames, mask, **options)


def test_a_results_files_go_by_their_case_in_a_table(model, descending, tmp_path):
    (case,) = segment_all(descending, model, tmp_path / "out", geometry={"angle_tag": "SliceLocation"})
    (tmp_path / "psa.csv").write_text(f"case,psa\n{case.name},4\n")
    assert measure_mask(case / "frames.nii.gz", case / "mask.nii.gz", tmp_path / "psa.csv")["psa_ng_ml"] == 4


def test_namesakes_keep_their_own_rows_and_masks(model, phantom, tmp_path):
    first, second = (
        save_nifti(tmp_path / folder / "scan.nii", phantom.scan.frames[start : start + 3])
        for folder, start in (("a", 20), ("b", 24))
    )
    cases, table = segment_all([first, second], model, tmp_path / "out"), tmp_path / "psa.csv"
    table.write_text(f"case,psa\nscan,4\n{cases[1].name},19\n")
    segment_all([first, second], model, tmp_path / "out", psa=table)
    assert [float(row["psa_ng_ml"]) for row in rows(tmp_path / "out" / "cases.csv")] == [4, 19]
    assert measure_mask(second, shutil.copy(cases[1] / "mask.nii.gz", tmp_path), table)["psa_ng_ml"] == 19
    with pytest.raises(MicrosegError, match="results of another scan"):
        measure_mask(second, cases[0] / "mask.nii.gz")
    table.write_text("case,psa\nscan,4\n")
    with pytest.raises(MicrosegError, match="and its namesake"):
        segment_all(second, model, tmp_path / "out", psa=table)


def test_a_result_whose_mask_was_renamed_is_not_taken_for_scans(model, descending, tmp_path):
    (case,) = segment_all(descending, model, tmp_path / "out")
    (case / "mask.nii.gz").rename(case / "mine.nii.gz")
    assert "Scans read: 1." in microseg("inspect", tmp_path)


def test_a_correction_stays_with_its_scan_when_another_takes_its_path(model, phantom, tmp_path):
    inbox = save_nifti(tmp_path / "in" / "scan.nii", phantom.scan.frames[20:23]).parent
    (case,) = segment_all(inbox, model, tmp_path / "out")
    shutil.copy(case / "mask.nii.gz", case / "fixed.nii.gz")
    done = inbox.rename(tmp_path / "done")
    save_nifti(inbox / "scan.nii", phantom.scan.frames[24:27])
    with pytest.raises(MicrosegError, match="the scan that was here before"):
        segment_all(inbox, model, tmp_path / "out")
    for _ in range(2):
        new, old = segment_all([inbox, done], model, tmp_path / "out")
        assert old == case != new and len(rows(tmp_path / "out" / "cases.csv")) == 2
