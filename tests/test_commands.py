"""`segment`, `measure`, `evaluate` and `demo`, as users run them."""

import json
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

from microseg_monai import measure_mask, read_scan
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from tests.helpers import (
    load_nifti,
    microseg,
    only_case,
    read_json,
    real_data,
    rows,
    save_nifti,
    save_series,
    write_json,
)


def test_a_sweep_gives_everything_and_no_identity(model, sweep, phantom, tmp_path):
    (tmp_path / "psa.csv").write_text("Patient ID;PSA\nmrn7654321;6,5\n")
    output = tmp_path / "out"
    printed = microseg("segment", sweep, "--model", model, "--output", output, "--psa", tmp_path / "psa.csv")
    case = only_case(output)
    result = read_json(case / "result.json")
    assert result["volume_ml"] == pytest.approx(phantom.gland.volume_ml, rel=0.12)
    assert result["psa_density"] == pytest.approx(6.5 / result["volume_ml"])
    assert result["geometry"]["sources"]["angles_deg"] == "DICOM SliceLocation"
    assert {"runtime", "precision", "batch_size", "cleanup"} < set(result)
    assert {"mask.nii.gz", "frames.nii.gz", "preview.png", "gland.stl", "report.html", "dicom/sr.dcm"} < set(
        result["files"]
    )
    for text in (printed, *((output / name).read_text() for name in ("index.html", "cases.csv", case / "report.html"))):
        assert "trained on synthetic phantoms" in text

    assert rows(output / "sources.csv")[0]["source"] == str(sweep)
    for path in output.rglob("*"):
        content = path.read_bytes() if path.is_file() and path.suffix != ".dcm" and path.name != "sources.csv" else b""
        for secret in ("stermann", "7654321", "19510203"):
            assert secret not in str(path) and secret.encode() not in content and secret not in printed


def test_a_corrected_mask_is_measured_and_never_overwritten(model, sweep, tmp_path):
    command = ["segment", sweep, "--model", model, "--output", tmp_path]
    microseg(*command)
    case = only_case(tmp_path)
    volume, mask = read_json(case / "result.json")["volume_ml"], case / "mask.nii.gz"
    for scan in (sweep, case / "frames.nii.gz"):
        assert json.loads(microseg("measure", scan, "--mask", mask))["volume_ml"] == pytest.approx(volume)

    (case / "notes.txt").write_text("mine")
    microseg(*command)
    edited = load_nifti(mask)
    edited[:, :, 170:] = 0
    save_nifti(mask, edited)
    assert 0 < json.loads(microseg("measure", sweep, "--mask", mask))["volume_ml"] < volume
    assert "since been edited" in microseg(*command) and "mask_edited_since" in rows(tmp_path / "cases.csv")[0]["flags"]
    assert "changed by hand" in microseg(*command, "--no-cleanup", status=1)
    assert np.array_equal(load_nifti(mask), edited)
    microseg(*command, "--overwrite")
    assert not np.array_equal(load_nifti(mask), edited) and (case / "notes.txt").read_text() == "mine"


def test_a_masks_sidecar_pairs_it_with_the_right_frames(model, sweep, phantom, tmp_path):
    datasets = list(phantom_datasets(phantom.scan))[::-1]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber, dataset.SliceLocation, dataset.SOPInstanceUID = number, None, f"1.2.3.{number}"
    untagged = save_series(tmp_path / "untagged", datasets)
    np.savetxt(tmp_path / "angles.csv", phantom.scan.angles[::-1])
    microseg("segment", untagged, "--model", model, "--output", tmp_path / "out", "--angles", tmp_path / "angles.csv")
    case = only_case(tmp_path / "out")
    assert np.array_equal(load_nifti(case / "frames.nii.gz"), phantom.scan.frames)
    measured = json.loads(microseg("measure", untagged, "--mask", case / "mask.nii.gz"))
    assert measured["volume_ml"] == pytest.approx(read_json(case / "result.json")["volume_ml"])

    np.savetxt(tmp_path / "mirrored.csv", -phantom.scan.angles[::-1])
    mirrored = microseg("measure", untagged, "--mask", case / "mask.nii.gz", "--angles", tmp_path / "mirrored.csv")
    assert json.loads(mirrored)["volume_ml"] == pytest.approx(measured["volume_ml"])
    assert "another sweep" in microseg("measure", sweep, "--mask", case / "mask.nii.gz", status=1)


def test_a_mask_without_a_sidecar_is_in_frame_order_and_must_fit(sweep, phantom, tmp_path):
    measured = json.loads(
        microseg("measure", sweep, "--mask", save_nifti(tmp_path / "m.nii", phantom.truth), "--psa", 4)
    )
    assert measured["volume_ml"] == pytest.approx(phantom.gland.volume_ml, rel=0.01) and measured["psa_density"]
    assert "× 47 but" in microseg(
        "measure", sweep, "--mask", save_nifti(tmp_path / "n.nii", phantom.truth[1:]), status=1
    )


def test_a_batch_goes_on_past_a_bad_file_and_keeps_namesakes_apart(model, phantom, tmp_path):
    frames, scans, output = phantom.scan.frames, tmp_path / "scans", tmp_path / "scans" / "out"
    save_nifti(scans / "a" / "scan.nii", frames[20:23])
    save_nifti(scans / "b" / "Scan.nii", frames[20:24])
    (scans / "a" / "broken.nii.gz").write_bytes(b"nothing")
    Image.fromarray(frames[24]).save(scans / "frame.png")
    for _ in range(2):
        assert "broken.nii.gz: cannot be read" in microseg(
            "segment", scans, "--model", model, "--output", output, status=1
        )
    microseg(
        "segment", save_nifti(tmp_path / "later" / "scan.nii", frames[20:25]), "--model", model, "--output", output
    )
    assert sorted(row["frames"] for row in rows(output / "cases.csv") if row["status"] == "done") == list("1345")
    assert np.unique(Image.open(output / "frame" / "mask.png")).tolist() == [0, 255]
    result = read_json(output / "scan" / "result.json")
    assert result["volume_ml"] is None and "--spacing" in result["no_volume_reason"]


def test_one_value_is_not_spread_over_several_scans(model, phantom_data, tmp_path):
    scans = phantom_data / "test" / "images"
    assert "one value for 2 scans" in microseg(
        "segment", scans, "--model", model, "--output", tmp_path, "--psa", 5, status=1
    )


def test_real_scanner_files_are_cropped_to_their_tissue(model, tmp_path):
    microseg("segment", real_data("us-dicom"), "--model", model, "--output", tmp_path)
    assert [row["volume_ml"] for row in rows(tmp_path / "cases.csv")] == [""] * 4
    source = real_data("us-dicom") / "OBXXXX1A.dcm"
    (case,) = (tmp_path / row["case"] for row in rows(tmp_path / "sources.csv") if row["source"] == str(source))
    assert read_scan(source).frames[0, :60].any() and not load_nifti(case / "frames.nii.gz")[0, :60].any()
    width, height = Image.open(case / "preview.png").size
    assert (height - 26) / width == pytest.approx(459 / 680, abs=0.005)


def test_a_model_and_its_stored_masks_score_alike(model, phantom_data, tmp_path):
    microseg("evaluate", phantom_data, "--model", model, "--output", tmp_path / "live")
    microseg("segment", phantom_data / "test" / "images", "--model", model, "--output", tmp_path / "masks")
    microseg("evaluate", phantom_data, "--predictions", tmp_path / "masks", "--output", tmp_path / "stored")
    live, stored = (read_json(tmp_path / name / "summary.json") for name in ("live", "stored"))
    assert all(live[key] == stored[key] for key in ("paper", "strict", "volume", "model", "notices"))
    assert live["paper"]["dice"] >= live["strict"]["dice"] > 0.7 and "phantoms" in live["notices"][0]
    assert len(rows(tmp_path / "live" / "frames.csv")) == 36 and len(rows(tmp_path / "live" / "cases.csv")) == 2

    assert "not written by this command" in microseg(
        "evaluate", phantom_data, "--model", model, "--output", tmp_path / "masks", status=1
    )
    shutil.rmtree(tmp_path / "masks" / "phantom_09")
    assert "has no prediction" in microseg(
        "evaluate", phantom_data, "--predictions", tmp_path / "masks", "--output", tmp_path / "x", status=1
    )


def test_volume_error_and_the_spacing_option(phantom, tmp_path):
    for name, prediction in (("a", phantom.truth), ("b", phantom.truth * 0)):
        save_nifti(tmp_path / "images" / f"{name}.nii", phantom.scan.frames)
        write_json(tmp_path / "images" / f"{name}.geometry.json", {"angles_deg": phantom.scan.angles.tolist()})
        save_nifti(tmp_path / "masks" / f"{name}.nii", phantom.truth)
        save_nifti(tmp_path / "predicted" / f"{name}.nii", prediction)
    command = ["evaluate", tmp_path, "--predictions", tmp_path / "predicted", "--output", tmp_path / "out"]
    assert "pixels (give --spacing" in microseg(*command)
    microseg(*command, "--spacing", 0.2)
    summary = read_json(tmp_path / "out" / "summary.json")
    assert summary["volume"]["bias_ml"] == pytest.approx(-phantom.gland.volume_ml / 2, rel=0.01)
    assert summary["strict"]["spacing_source"] == "option" and Image.open(tmp_path / "out" / "bland_altman.png").width


def test_the_demo_goes_from_a_dicom_phantom_to_a_report(tmp_path):
    printed = microseg("demo", "--output", tmp_path)
    result = read_json(only_case(tmp_path / "results") / "result.json")
    true_ml = float(printed.split("true volume is ")[1].split()[0])
    assert result["volume_ml"] == pytest.approx(true_ml, rel=0.05) and result["model"]["trained_on_phantoms"]
    assert {"report.html", "dicom/seg.dcm"} < set(result["files"])
    assert "not an earlier demo" in microseg("demo", "--output", tmp_path / "results", status=1)


def test_help_imports_nothing_heavy():
    code = "import sys, microseg_monai.cli; sys.exit(bool({'numpy', 'torch', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_measure_keeps_segments_geometry_and_refuses_what_does_not_belong(model, sweep, phantom, tmp_path):
    write_json(shutil.copytree(sweep, tmp_path / "sweep") / "geometry.json", {"geometry": "fan"})
    microseg("segment", tmp_path / "sweep", "--model", model, "--output", tmp_path / "a", "--spacing", 0.25)
    case = only_case(tmp_path / "a")
    command = ["measure", tmp_path / "sweep", "--mask", case / "mask.nii.gz"]
    assert json.loads(microseg(*command))["volume_ml"] == pytest.approx(read_json(case / "result.json")["volume_ml"])
    assert microseg(*command[:-1], shutil.copy(case / "mask.nii.gz", case / "Segmentation.nii.gz")) == microseg(
        *command
    )
    write_json(tmp_path / "sweep" / "geometry.json", {"spacing_mm": 0.2})
    assert "disagree on spacing_mm" in microseg(*command, status=1)

    nibabel.save(nibabel.as_closest_canonical(nibabel.load(case / "mask.nii.gz")), tmp_path / "reoriented.nii")
    assert "grid" in microseg("measure", sweep, "--mask", tmp_path / "reoriented.nii", status=1)
    sidecar = read_json(case / "mask.geometry.json")
    write_json(case / "mask.geometry.json", sidecar | {"source_uids": ["1.2.3"] * 48})
    assert "another sweep" in microseg("measure", case / "frames.nii.gz", "--mask", case / "mask.nii.gz", status=1)


def test_a_corrected_profile_replaces_the_one_that_a_result_was_made_with(model, sweep, tmp_path):
    site = write_json(tmp_path / "site.json", {"probe_radius_mm": 25})
    microseg("segment", sweep, "--model", model, "--output", tmp_path / "out", "--profile", site)
    case = only_case(tmp_path / "out")
    write_json(site, {"probe_radius_mm": 11})
    for scan in (sweep, case / "frames.nii.gz"):
        measured = (measure_mask(scan, case / "mask.nii.gz", profile=profile) for profile in (None, site))
        assert [each["geometry"]["probe_radius_mm"] for each in measured] == [25, 11]


@pytest.mark.parametrize("name", ["cases.csv", "sources.csv", "index.html", "frame/report.html"])
def test_a_users_own_file_in_the_output_is_not_replaced(name, model, phantom, tmp_path):
    Image.fromarray(phantom.scan.frames[24]).save(tmp_path / "frame.png")
    (tmp_path / "out" / "frame").mkdir(parents=True)
    (tmp_path / "out" / name).write_text("case,status,notes")
    assert name in microseg("segment", tmp_path / "frame.png", "--model", model, "--output", tmp_path / "out", status=1)
    assert (tmp_path / "out" / name).read_text() == "case,status,notes"


def test_stored_masks_are_paired_by_their_scans_pixels(model, phantom, tmp_path):
    for part, frames in (("train", slice(14, 17)), ("test", slice(24, 27))):
        save_nifti(tmp_path / part / "images" / "001.nii", phantom.scan.frames[frames])
        save_nifti(tmp_path / part / "masks" / "001.nii", 2 * phantom.truth[frames])
    microseg(
        "segment", tmp_path / "train/images", tmp_path / "test/images", "--model", model, "--output", tmp_path / "r"
    )
    save_nifti(tmp_path / "binary" / "001.nii", phantom.truth[24:27])
    for folder in ("r", "binary"):
        microseg("evaluate", tmp_path, "--predictions", tmp_path / folder, "--output", tmp_path / "s", "--label", 2)
        assert read_json(tmp_path / "s" / "summary.json")["strict"]["dice"] > 0.9
