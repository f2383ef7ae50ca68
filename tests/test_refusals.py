"""Input that cannot be used gets its name and the cause, quickly and in little memory."""

import gzip
import json
import resource
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import cv2
import nibabel
import numpy as np
import pytest

from microseg_monai import MicrosegError, Segmenter, read_scan
from microseg_monai.core import limits
from microseg_monai.core.files import file_sha256
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.public import download_public_dataset
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from tests.helpers import command, microseg, noise, save_nifti, save_series, write_json


def test_oversized_files_are_refused_from_their_headers(model, phantom, tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 9000))
    header.set_data_offset(352)
    (tmp_path / "vast.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    (tmp_path / "long.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 900 900 50000\nencoding: raw\n\n.."
    )
    chunk = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 8, 0, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "wide.png").write_bytes(start + b"\0\0\0\1IDAT.....")
    cine = next(phantom_datasets(phantom.scan))
    cine.NumberOfFrames = 2_000_000_000
    save_series(tmp_path / "dicom", [cine], "endless.dcm")
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("frame", b"0")
        archive.infolist()[0].file_size = 10**12

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)

    run = command("segment", tmp_path, "--model", model, "--output", tmp_path / "out", "--device", "cpu")
    printed = subprocess.run(run, preexec_fn=cap, capture_output=True, text=True).stderr
    assert "Traceback" not in printed
    for cause in (
        "vast.nii.gz: would unpack to 576.0 GB",
        "long.nrrd: has 50,000 frames",
        "wide.png: has frames of 9,000 × 9,000 pixels",
        "endless.dcm: has 2,000,000,000 frames",
        "bomb.zip: would unpack to 1,000 GB",
    ):
        assert cause in printed


def test_ten_real_sweeps_in_one_are_within_the_limits():
    assert limits.refuse_oversized("sweep", (3000, 962, 1372), 1) is None


def test_a_zip_writes_nothing_outside_its_folder(phantom, tmp_path):
    frame = save_series(tmp_path / "frames", [next(phantom_datasets(phantom.scan))]) / "0000.dcm"
    archive = tmp_path / "inner" / "data" / "Micro_Ultrasound_Prostate_Segmentation_Dataset.zip"
    archive.parent.mkdir(parents=True)
    with zipfile.ZipFile(archive, "w") as file:
        for name in ("../../../../escaped.dcm", str(tmp_path / "absolute.dcm")):
            file.writestr(name, frame.read_bytes())
    assert read_scan(archive).frames.shape[1:] == phantom.scan.frames.shape[1:]
    folder = download_public_dataset(archive.parent, sha256=file_sha256(archive))
    assert {path for path in tmp_path.rglob("*.dcm") if not path.is_relative_to(folder)} == {frame}


def only_text():
    return cv2.putText(np.zeros((240, 342), np.uint8), "DOE, JOHN", (20, 30), cv2.FONT_HERSHEY_PLAIN, 1, 255)[None]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (np.zeros((3, 60, 80), np.uint8), "is blank"),
        (np.full((3, 60, 80), 128, np.uint8), "is blank"),
        (only_text(), "is blank"),
        (only_text().clip(16), "is blank"),
        (np.where(noise() > 250, np.nan, noise()).astype(np.float32), "has NaN"),
    ],
)
def test_a_scan_of_nothing_is_refused(frames, cause, model, tmp_path):
    scan = save_nifti(tmp_path / "scan.nii", frames)
    assert f"{scan}: {cause}" in microseg("segment", scan, "--model", model, "--output", tmp_path / "out", status=1)
    assert not (tmp_path / "out" / "scan").exists()
    with pytest.raises(MicrosegError, match=cause):
        Segmenter(model).segment(frames)


def test_a_blank_live_frame_has_no_gland(model):
    assert not Segmenter(model).segment_frame(np.zeros((60, 80), np.uint8)).any()


CLEAN = {"training": [{"image": "images/a.nii", "label": "masks/a.nii", "spacing": 0.25, "patient": "7"}]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notepad.json", b"\xef\xbb\xbf" + json.dumps(CLEAN, indent=2).replace("\n", "\r\n").encode()),
        ("powershell.json", json.dumps(CLEAN).replace("/", "\\\\").encode("utf-16")),
        (
            "capitals.JSON",
            b'{"Training": [{}, {"Image": "Images/A.NII", "LABEL": "masks/a.nii", "Spacing": "0,25", "Patient": "7"}]}',
        ),
        ("excel.csv", b"\xef\xbb\xbfImage;Label;Spacing;Patient\r\n;;;\r\nimages\\a.nii;masks\\a.nii;0,25;7\r\n\r\n"),
        ("synonyms.csv", b"image,mask,Spacing (mm),PatientID,set\nimages/a.nii,masks/a.nii,0.25,7,train\n"),
        ("plain.csv", b'image,label,spacing,patient,split\nimages/a.nii,masks/a.nii,"0,25",7,Train\n'),
    ],
)
def test_a_datalist_as_users_save_it(name, content, tmp_path):
    save_nifti(tmp_path / "images" / "a.nii", noise())
    save_nifti(tmp_path / "masks" / "a.nii", noise() // 200)
    (tmp_path / "clean.json").write_text(json.dumps(CLEAN))
    (tmp_path / name).write_bytes(content)
    (clean,), (saved,) = (open_dataset(tmp_path / each).train for each in ("clean.json", name))
    assert saved == clean


def test_a_table_drops_no_row_and_guesses_no_split(tmp_path):
    (tmp_path / "list.csv").write_text("# by hand\nnumber,image,label,split\n#1,a.png,a.png,test\n#2,b.png,b.png,\n")
    with pytest.raises(MicrosegError, match="line 4: the split must be"):
        open_dataset(tmp_path / "list.csv")


def test_a_segmenter_takes_no_setting_that_it_would_ignore(model):
    with pytest.raises(MicrosegError, match="give it to `segment`"):
        Segmenter(model, psa=4)
    with pytest.raises(MicrosegError, match="give the options to `read_scan`"):
        Segmenter(model, geometry={"probe_radius_mm": 9}).segment(read_scan(noise()))


def test_a_very_dark_scan_is_not_blank(tmp_path):
    assert read_scan(save_nifti(tmp_path / "dark.nii", noise() // 40)).frames.max() == 6


def test_a_scan_too_dark_to_crop_needs_its_region(model, tmp_path):
    frames = np.repeat(only_text(), 9, axis=0)
    frames[:, 60:] = 4 * (noise((9, 180, 342)) > 200)
    run = "segment", save_nifti(tmp_path / "dark.nii", frames), "--model", model, "--output", tmp_path / "out"
    assert f"{run[1]}: dark: is too dark" in microseg(*run, status=1)
    assert not (tmp_path / "out" / "dark").exists()
    write_json(tmp_path / "dark.geometry.json", {"tissue_box": [60, 240, 0, 342]})
    microseg(*run)


def test_monai_bundle_shows_a_refusal_without_a_traceback(model, tiny_data, tmp_path):
    scan = save_nifti(tmp_path / "scan.nii", np.zeros((3, 60, 80), np.uint8))
    diverging = "--learning_rate", "1e30", "--pretrained", "none", "--bundle_root", tmp_path / "m"
    for config, options, cause in (
        ("inference.yaml", ["--dataset_dir", scan, "--bundle_root", model], f"{scan}: is blank"),
        ("train.yaml", ["--dataset_dir", tiny_data, *diverging], "the loss became nan"),
    ):
        run = sys.executable, "-m", "monai.bundle", "run", "--config_file", model / "configs" / config, *options
        done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stdout + done.stderr


def test_a_series_that_may_lack_a_frame_gets_no_volume(model, sweep, tmp_path):
    (shutil.copytree(sweep, tmp_path / "sweep") / "0020.dcm").write_bytes(b"")
    printed = microseg("segment", tmp_path / "sweep", "--model", model, "--output", tmp_path / "out", status=1)
    assert "0020.dcm" in printed and "1 of 1 scans failed" in printed and " ml" not in printed
