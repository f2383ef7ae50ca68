import shutil

import numpy as np
import pytest
from PIL import Image

from microseg_monai import MicrosegError
from microseg_monai.datasets.cases import digest_of, load_case
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.public import FOLDER
from microseg_monai.datasets.splits import split_by_patient
from microseg_monai.io.options import GeometryOptions
from microseg_monai.phantom import make_phantom
from tests.helpers import SMALL, microseg, noise, read_json, save_nifti, write_json

FRAMES = noise()
MASK = (FRAMES > 128).astype(np.uint8)


@pytest.fixture
def public(tmp_path):
    """The public dataset's names, axis order and placeholder header."""
    for part, count in (("train", 3), ("test", 2)):
        for number in range(1, count + 1):
            phantom, end = make_phantom(number + 10 * count, frames=5, shape=(96, 137)), f"{part}_{number:02}.nii.gz"
            folder = tmp_path / "download" / FOLDER / part
            save_nifti(folder / "micro_ultrasound_scans" / f"microUS_{end}", phantom.scan.frames.astype(np.float32))
            save_nifti(folder / "expert_annotations" / f"expert_annotation_{end}", phantom.truth)
            reader = "non_expert_annotations/nonexpert" if part == "train" else "clinician_annotations/clinician"
            save_nifti(folder / f"{reader}_annotation_{end}", phantom.second_reader)
    return tmp_path / "download"


def test_the_public_layout_goes_through_check_train_and_evaluate(public, tmp_path):
    printed = microseg("check", public)
    assert "train: 3 cases of 3 patients, 3 with a second reader; 15 frames" in printed
    assert "test: 2 cases of 2 patients, 2 with a second reader" in printed
    # Only to keep the test small and offline; the layout needs no option.
    small = write_json(tmp_path / "small.json", {"+network_def": SMALL, "pretrained": "none", "epochs": 1})
    microseg("train", public, "--output", tmp_path / "model", "--config", small)
    microseg("evaluate", public, "--model", tmp_path / "model", "--output", tmp_path / "scores")
    summary = read_json(tmp_path / "scores" / "summary.json")
    assert (summary["cases"], summary["part"], summary["notices"]) == (2, "test", [])
    assert summary["strict"]["spacing_source"].startswith("inferred")
    assert summary["strict"]["hard_region_error"] is not None and summary["volume"] is None


def test_another_readers_masks_can_be_scored_as_predictions(public, tmp_path):
    microseg(
        "evaluate", public, "--predictions", public / FOLDER / "test/clinician_annotations", "--output", tmp_path / "s"
    )
    strict = read_json(tmp_path / "s" / "summary.json")["strict"]
    assert strict["hard_region_error"] == 1
    assert strict["hd95_mm"] / strict["hd95_px"] == pytest.approx(46.08 / (137 - 2 * 9))


def test_nnunet_and_decathlon_folders(tmp_path):
    for name in ("imagesTr/p_001_0000", "imagesTr/p_002", "imagesTs/p_009_0000", "labelsTr/p_001", "labelsTr/p_002"):
        save_nifti(tmp_path / f"{name}.nii.gz", MASK)
    (tmp_path / "spacing.csv").write_text("case,spacing\np_001,0.1\n")
    dataset = open_dataset(tmp_path)
    assert dataset.train[0]["spacing"] == (0.1, 0.1)
    assert [case["label"][-12:] for case in dataset.train] == ["p_001.nii.gz", "p_002.nii.gz"] and not dataset.test


def test_a_datalist_keeps_its_own_split(tmp_path):
    entries = [{"image": f"scans\\{name}.nii", "label": f"{name}_mask.nii"} for name in "ab"]
    path = write_json(tmp_path / "list.json", {"training": entries[:1], "validation": entries[1:], "test": ["c.nii"]})
    split = split_by_patient(path, 0.5)
    assert [cases[0]["image"] for cases in (split.train, split.validation)] == [
        str(tmp_path / "scans" / f"{name}.nii") for name in "ab"
    ]


@pytest.mark.parametrize("command", [["check"], ["train", "--network", "lite", "--pretrained", "none", "--output"]])
def test_every_bad_case_is_listed_before_training(command, tmp_path):
    data = tmp_path / "data"
    for name in ("good", "unlabelled", "regridded", "labels"):
        save_nifti(data / "images" / f"{name}.nii", FRAMES)
    for name, mask in (("good", MASK), ("regridded", MASK[:, 1:]), ("labels", FRAMES % 3)):
        save_nifti(data / "masks" / f"{name}_mask.nii", mask)
    printed = microseg(*command, *[tmp_path / "model"] * (len(command) > 1), data, status=1)
    assert "3 problems" in printed and "unlabelled.nii: has no mask" in printed
    assert "36 × 23 × 5 but scan regridded is 36 × 24 × 5" in printed and "labels_mask.nii: has 2 values" in printed
    assert not (tmp_path / "model").exists()


def test_check_warns_of_a_scan_in_both_parts(tmp_path):
    for folder, pixels in (("images", FRAMES[0]), ("masks", MASK[0])):
        (tmp_path / "train" / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "train" / folder / "a.png")
    shutil.copytree(tmp_path / "train", tmp_path / "test")
    assert "are the same scan, in train and test" in microseg("check", tmp_path)


def test_dicom_sweeps_can_be_trained_on(sweep, phantom, tmp_path):
    shutil.copytree(sweep, tmp_path / "data" / "images" / "first")
    save_nifti(tmp_path / "data" / "masks" / "first.nii.gz", phantom.truth)
    microseg(
        "train",
        tmp_path / "data",
        "--output",
        tmp_path / "m",
        "--network",
        "lite",
        "--pretrained",
        "none",
        "--epochs",
        1,
    )
    assert read_json(tmp_path / "m" / "configs" / "metadata.json")["microseg_monai"]["trained_on_phantoms"]


def test_a_second_reader_may_hold_the_gland_alone_and_is_never_a_lesion(tmp_path):
    files = {"images": FRAMES, "masks": MASK + 1, "Non-Expert": MASK, "lesion_annotations": 1 - MASK}
    for folder, pixels in files.items():
        save_nifti(tmp_path / folder / "a.nii", pixels)
    case = load_case(*open_dataset(tmp_path).train, GeometryOptions(), label=2)
    assert np.array_equal(case.other_readers, [case.truth])


def test_a_row_of_spacing_serves_one_scan_of_a_dataset(tmp_path):
    for part in ("train", "test"):
        save_nifti(tmp_path / part / "images" / "001.nii", FRAMES)
    (tmp_path / "spacing.csv").write_text("case,spacing\n001,0.1\n")
    with pytest.raises(MicrosegError, match="fits both"):
        open_dataset(tmp_path)
    (tmp_path / "test" / "spacing.csv").write_text("case,spacing\n001,0.2\n")
    assert [cases[0]["spacing"][0] for cases in open_dataset(tmp_path).parts.values()] == [0.1, 0.2]
    for command in ("check", "inspect"):
        assert "fits both" in microseg(command, tmp_path, "--spacing", tmp_path / "spacing.csv", status=1)


def test_a_digest_covers_the_angles_that_a_sidecar_names(tmp_path):
    case, digests = {"image": save_nifti(tmp_path / "a.nii", FRAMES)}, set()
    write_json(tmp_path / "a.geometry.json", {"angles_deg": "angles.csv"})
    for step in (1, 2):
        np.savetxt(tmp_path / "angles.csv", step * np.arange(5))
        digests.add(digest_of([case]))
    assert len(digests) == 2
