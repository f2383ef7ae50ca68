import os
import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest

from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.phantom import make_phantom
from tests.helpers import PROFILE, ROOT, command, dice, load_nifti, only_case, read_json, save_series, write_json

OUTPUTS = {"dicom/seg.dcm", "dicom/sr.dcm", "gland.stl", "report.html"}


def deploy(*arguments, status=0):
    done = subprocess.run(command("deploy", *arguments), capture_output=True, text=True, timeout=300)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@pytest.fixture
def other_modality(tmp_path):
    datasets = list(phantom_datasets(make_phantom(1, 3).scan))
    for dataset in datasets:
        dataset.Modality = "MR"
    return save_series(tmp_path / "study" / "mr", datasets)


def test_a_fan_without_position_tags_among_other_series(model, sweep, exact, other_modality, tmp_path):
    shutil.copytree(sweep, tmp_path / "study" / "us")
    assert "ImagePositionPatient" not in pydicom.dcmread(next(sweep.iterdir()))
    printed = deploy(
        "--model", model, "--input", tmp_path / "study", "--output", tmp_path / "out", "--precision", "fp32"
    )
    case = only_case(tmp_path / "out")
    result = read_json(case / "result.json")
    assert set(result["files"]) > OUTPUTS and result["volume_ml"] == pytest.approx(exact.volume_ml)
    assert np.array_equal(load_nifti(case / "mask.nii.gz"), exact.mask) and "stermann" not in printed


def test_a_multi_frame_file(model, phantom, exact, tmp_path):
    cine = next(phantom_datasets(phantom.scan))
    cine.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    cine.SeriesNumber = None  # as anonymisers leave it
    cine.set_pixel_data(phantom.scan.frames[::-1].copy(), "MONOCHROME2", 8)
    np.savetxt(tmp_path / "angles.csv", phantom.scan.angles[::-1])
    study, angles = save_series(tmp_path / "study", [cine]), tmp_path / "angles.csv"
    deploy("--model", model, "--input", study, "--output", tmp_path / "out", "--angles", angles)
    case = only_case(tmp_path / "out")
    assert set(read_json(case / "result.json")["files"]) > OUTPUTS
    assert dice(load_nifti(case / "mask.nii.gz"), exact.mask) >= 0.998


def test_every_cine_of_one_series_is_segmented(model, phantom, tmp_path):
    cines = list(phantom_datasets(phantom.scan))[:2]
    for start, cine in zip((20, 24), cines, strict=True):
        cine.set_pixel_data(phantom.scan.frames[start : start + 3], "MONOCHROME2", 8)
    deploy("--model", model, "--input", save_series(tmp_path / "study", cines), "--output", tmp_path / "out")
    assert len(list(tmp_path.glob("out/*/dicom/seg.dcm"))) == 2


def test_the_packaged_layout_and_a_fan_whose_frames_share_a_position(model, phantom, tmp_path):
    datasets = list(phantom_datasets(phantom.scan))
    for dataset in datasets:
        dataset.ImagePositionPatient = [0, 0, 0]
    write_json(save_series(tmp_path / "in", datasets) / "geometry.json", {"geometry": "fan"})
    shutil.copytree(model, tmp_path / "models" / "prostate")
    places = {"INPUT": "in", "OUTPUT": "out", "MODEL": "models"}
    environment = {f"HOLOSCAN_{name}_PATH": str(tmp_path / folder) for name, folder in places.items()}
    environment["MICROSEG_PROFILE"] = str(write_json(tmp_path / "site.json", PROFILE))
    subprocess.run([sys.executable, ROOT / "deploy"], check=True, env=os.environ | environment, cwd=tmp_path)
    result = read_json(only_case(tmp_path / "out") / "result.json")
    assert result["frames"] == 48 and set(result["files"]) > OUTPUTS | {"dicom/series/0001.dcm"}


def test_nothing_selected_is_an_error(model, sweep, other_modality, tmp_path):
    run = "--model", model, "--output", tmp_path / "out", "--input"
    assert "Modalities found: MR" in deploy(*run, other_modality, status=1)
    rules = write_json(tmp_path / "rules.json", {"selections": [{"conditions": {"Manufacturer": "Another"}}]})
    assert "no DICOM series that the rules select" in deploy(*run, sweep, "--rules", rules, status=1)
    write_json(rules, {"selections": [{"conditions": {"Modality": ["US"]}}]})
    assert "rules.json: has a rule" in deploy(*run, sweep, "--rules", rules, status=1)
