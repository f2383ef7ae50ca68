"""Reruns, kills and full disks. `scripts/check_interruptions.py` does the same at random points."""

import contextlib
import itertools
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from microseg_monai import segment_all
from microseg_monai.datasets.cases import digest_of
from microseg_monai.workflows.demo import write_phantom_case
from tests.helpers import (
    SMALL_LITE,
    command,
    load_nifti,
    microseg,
    noise,
    read_json,
    rows,
    save_nifti,
    save_series,
    write_json,
)
from tests.test_dicom_reading import series


@pytest.fixture
def scans(phantom, tmp_path):
    for name, frames in (("a", slice(20, 23)), ("b", slice(24, 28))):
        save_nifti(tmp_path / "scans" / f"{name}.nii", phantom.scan.frames[frames])
    return tmp_path / "scans"


def test_a_rerun_keeps_exactly_the_results_that_still_hold(model, scans, tmp_path):
    bundle = shutil.copytree(model, tmp_path / "model")

    def kept(*options):
        printed = microseg("segment", scans, "--model", bundle, "--output", tmp_path / "out", *options)
        return "".join(line[0] for line in printed.splitlines() if "(done before)" in line)

    assert [kept(), kept(), kept("--overwrite")] == ["", "ab", ""]
    frames = load_nifti(scans / "a.nii").copy()
    frames[1, 101, 101] ^= 1
    save_nifti(scans / "a.nii", frames)
    assert kept() == "b"
    write_json(scans / "b.geometry.json", {"spacing_mm": 0.2})
    assert kept() == "a"
    (tmp_path / "out" / "a" / "preview.png").unlink()
    assert kept() == "b"
    (tmp_path / "psa.csv").write_text("case,psa\na,4\n")
    assert [kept("--psa", tmp_path / "psa.csv"), kept("--no-cleanup"), kept()] == ["b", "", ""]
    weights = torch.load(bundle / "models" / "model.pt")
    weights["heads.main.bias"] += 0.1
    torch.save(weights, bundle / "models" / "model.pt")
    assert kept() == ""


def test_moved_scans_keep_their_cases_and_a_stranger_gets_its_own(model, scans, tmp_path):
    (scans / "sub").mkdir()
    (scans / "b.nii").rename(scans / "sub" / "a.nii")
    run = "--model", model, "--output", tmp_path / "out"
    microseg("segment", scans, *run)
    before = rows(tmp_path / "out" / "cases.csv")
    moved = scans.rename(tmp_path / "moved")
    assert "(done before)" in microseg("segment", moved / "sub", *run)
    assert microseg("segment", moved, *run).count("(done before)") == 2
    assert rows(tmp_path / "out" / "cases.csv") == before
    assert {Path(row["source"]) for row in rows(tmp_path / "out" / "sources.csv")} == set(moved.rglob("*.nii"))

    frames = load_nifti(moved / "a.nii")[:2].copy()
    microseg("segment", save_nifti(moved / "a.nii", frames), *run)
    assert [row["frames"] for row in rows(tmp_path / "out" / "cases.csv")] == ["2", "4"]
    shutil.rmtree(tmp_path / "out" / "a")
    assert "(done before)" in microseg("segment", moved / "sub", *run)
    shutil.rmtree(moved)
    microseg("segment", save_nifti(tmp_path / "other" / "a.nii", frames[:1]), *run)
    assert [row["frames"] for row in rows(tmp_path / "out" / "cases.csv")] == ["1", "4"]


def test_a_renamed_cine_keeps_its_case(model, phantom, tmp_path):
    cine = series()[0]
    cine.set_pixel_data(phantom.scan.frames[20:23], "MONOCHROME2", 8)
    folder = save_series(tmp_path / "cine", [cine], "first.dcm")
    before = segment_all(folder, model, tmp_path / "out")
    (folder / "first.dcm").rename(folder / "second.dcm")
    assert segment_all(folder, model, tmp_path / "out") == before and len(rows(tmp_path / "out" / "cases.csv")) == 1


def test_a_users_plot_is_not_deleted_by_scoring(phantom_data, tmp_path):
    (tmp_path / "bland_altman.png").write_text("mine")
    run = "evaluate", phantom_data, "--predictions", phantom_data / "test" / "masks", "--output", tmp_path
    assert "not written by this command" in microseg(*run, status=1)


def test_a_kill_at_any_step_of_replacing_a_result(model, scans, tmp_path, monkeypatch):
    scan, case = scans / "a.nii", tmp_path / "out" / "a"
    expected = load_nifti(segment_all(scan, model, tmp_path / "new", tta=False)[0] / "mask.nii.gz")
    (old,) = segment_all(scan, model, tmp_path / "old")
    (old / "notes.txt").write_text("mine")
    for last_step in itertools.count():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        shutil.copytree(old.parent, case.parent)
        steps = itertools.count()

        def mortal(change, steps=steps, last_step=last_step):
            def run(path, *arguments, **options):
                if case in (path.parent, *(Path(each).parent for each in arguments)) and next(steps) >= last_step:
                    raise KeyboardInterrupt
                return change(path, *arguments, **options)

            return run

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            for name in ("unlink", "replace"):
                patch.setattr(Path, name, mortal(getattr(Path, name)))
            segment_all(scan, model, case.parent, tta=False)
            break
        if (case / "result.json").exists():
            result = read_json(case / "result.json")
            assert all((case / name).exists() for name in result["files"])
            assert np.array_equal(load_nifti(case / "mask.nii.gz"), expected) != result["second_view"]
        segment_all(scan, model, case.parent, tta=False)
        assert np.array_equal(load_nifti(case / "mask.nii.gz"), expected) and (case / "notes.txt").exists()
    assert last_step > 8


def without_room(arguments, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = subprocess.run(arguments, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_a_batch_that_runs_out_of_room_keeps_what_it_finished(model, scans, phantom, tmp_path):
    write_phantom_case(scans / "z", phantom)
    run = "segment", scans / "a.nii", scans / "z" / "images", "--model", model, "--output", tmp_path / "out"
    assert "File too large" in without_room(command(*run, "--runtime", "torch"), 1_500_000)
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["a"]
    assert microseg(*run, "--runtime", "torch").count("(done before)") == 1


def test_training_that_runs_out_of_room_leaves_the_model_that_it_would_replace(model, tiny_data, tmp_path):
    bundle, overlay = shutil.copytree(model, tmp_path / "m"), write_json(tmp_path / "o.json", SMALL_LITE)
    run = "train", tiny_data, "--network", "lite", "--config", overlay, "--epochs", 1, "--output", bundle, "--overwrite"
    assert "model.pt: File too large" in without_room(command(*run), 400_000)
    for name in ("models/model.pt", "configs/metadata.json", "configs/train.yaml"):
        assert (bundle / name).read_bytes() == (model / name).read_bytes()
    assert not list(bundle.rglob(".partial*"))


def test_results_and_bundles_say_what_made_them(model, scans, tmp_path):
    result = read_json(segment_all(scans / "a.nii", model, tmp_path / "out")[0] / "result.json")
    bundle = read_json(model / "configs" / "metadata.json")["microseg_monai"]
    assert result["format_version"] == bundle["format_version"] == 1
    assert result["package_version"] == bundle["package_version"]
    assert result["model"]["weights_sha256"] == bundle["weights_sha256"]
    assert {"precision", "sampling", "second_view"} < set(result) and {"recipe", "seed"} < set(bundle["training"])


def test_a_case_that_failed_does_not_get_its_old_result_back(model, scans, tmp_path):
    run = "--model", model, "--output", tmp_path / "out"
    scan = (scans / "a.nii").rename(scans / "=a.nii")  # which the table has to escape
    microseg("segment", scan, *run)
    save_nifti(scan, np.zeros((3, 60, 80), np.uint8))
    microseg("segment", scan, *run, status=1)
    microseg("segment", scans / "b.nii", *run)
    assert [row["status"] for row in rows(tmp_path / "out" / "cases.csv")] == ["failed", "done"]


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_datasets_digest_covers_detached_pixels(suffix, tmp_path):
    path, digests = tmp_path / f"scan{suffix}", set()
    for seed in (0, 1):
        sitk.WriteImage(sitk.GetImageFromArray(noise(seed=seed)), path)
        digests.add(digest_of([{"image": path}]))
    assert len(digests) == 2
