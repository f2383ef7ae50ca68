"""`evaluate --predictions` says whose masks it has scored."""

import shutil

import nibabel
import pytest
import torch

from tests.helpers import load_nifti, microseg, read_json, save_nifti


@pytest.fixture
def score(model, tiny_data, tmp_path):
    microseg("segment", tiny_data / "images", "--model", model, "--output", tmp_path / "results")

    def run(data, *options, status=0):
        places = "--predictions", tmp_path / "results", "--output", tmp_path / "scores"
        printed = microseg("evaluate", data, *places, *options, status=status)
        return printed if status else read_json(tmp_path / "scores" / "summary.json")

    return run


def test_edited_masks_are_not_the_models(score, tiny_data, tmp_path):
    shutil.copy(tiny_data / "masks" / "phantom_01.nii.gz", tmp_path / "results" / "phantom_01" / "mask.nii.gz")
    summary = score(tiny_data)
    assert summary["model"] is None and "1 of these masks were edited" in summary["notices"][-1]


def test_copies_of_a_scan_get_their_own_results(score, model, tiny_data, tmp_path):
    weights = torch.load(model / "models" / "model.pt")
    weights["heads.main.bias"] += 1
    torch.save(weights, tmp_path / "other.pt")
    first, copy = score(tiny_data), shutil.copytree(tiny_data, tmp_path / "copy")
    microseg("segment", copy / "images", "--model", tmp_path / "other.pt", "--output", tmp_path / "results")
    assert score(tiny_data) == first and score(copy)["model"] not in (None, first["model"])
    assert "keep one" in score(shutil.copytree(tiny_data, tmp_path / "third"), status=1)
    shutil.rmtree(tmp_path / "results" / "phantom_00")
    assert "2 different models" in score(tiny_data)["notices"][-1]


def test_a_result_does_not_fit_its_scan_in_another_order(score, tiny_data):
    path = tiny_data / "images" / "phantom_01.nii.gz"
    save_nifti(path, load_nifti(path)[::-1], nibabel.load(path).affine)
    assert "phantom_01.nii.gz: has no prediction" in score(tiny_data, status=1)


def test_options_that_cannot_apply_are_refused(score, tiny_data):
    assert "exact_paper would need a model" in score(tiny_data, "--exact-paper", status=1)
    assert "every mask of the train part is empty" in score(tiny_data, "--label", 2, status=1)
