"""Folds, ensembles, the second view and uncertainty."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser

from microseg_monai import MicrosegError, Segmenter, ensemble, load_network, train
from microseg_monai.datasets.splits import split_by_patient
from microseg_monai.uncertainty import Uncertainty
from microseg_monai.weights.model import load_model
from tests.helpers import SMALL, SMALL_LITE, dice, microseg, read_json, rows, write_json


def test_folds_keep_patients_whole_and_hold_each_out_once(tmp_path):
    entries = [{"image": f"{patient:02}_{scan}.png", "label": "x.png"} for patient in range(7) for scan in "ab"]
    datalist = write_json(tmp_path / "list.json", entries)
    held_out = [split_by_patient(datalist, 0, seed=fold, fold=fold, folds=3).validation for fold in range(3)]
    assert sorted(map(len, held_out)) == [4, 4, 6] and len({case["image"] for fold in held_out for case in fold}) == 14
    write_json(datalist, [entry | {"fold": index // 10} for index, entry in enumerate(entries)])
    assert len(split_by_patient(datalist, 0, fold=1).validation) == 4
    with pytest.raises(MicrosegError, match="folds count from 0"):
        split_by_patient(datalist, 0, fold=2)


def test_cross_validation_scores_unseen_cases_and_keeps_finished_folds(tiny_data, tmp_path):
    overlay, output = write_json(tmp_path / "o.json", SMALL_LITE | {"epochs": 1}), tmp_path / "m"
    run = "train", tiny_data, "--network", "lite", "--config", overlay, "--folds", 3, "--output", output
    microseg(*run[:-1], output / "folds" / "1", "--fold", 1)
    assert microseg(*run).count("Epoch") == 2
    scored = rows(output / "cross_validation" / "cases.csv")
    assert len({row["case"] for row in scored}) == 3 and {row["seen_in_training"] for row in scored} == {"False"}
    assert len(load_model(output).description.training_scans) == 3
    assert "Epoch" not in microseg(*run)
    assert "other settings or data" in microseg(*run, "--seed", 1, status=1)
    assert "holds folds" in microseg(*run[:-4], "--output", output, "--overwrite", status=1)
    others = [shutil.copytree(output / "folds" / fold, tmp_path / fold) for fold in "01"]
    assert "holds folds" in microseg("ensemble", *others, "--output", output, "--overwrite", status=1)


def test_an_ensemble_of_different_networks_is_a_bundle_like_any_other(model, tiny_data, phantom, tmp_path):
    small = {f"network_def#{key}": value for key, value in SMALL.items()}
    other = train(tiny_data, tmp_path / "other", recipe="tuned", epochs=1, pretrained="none", **small)
    microseg("ensemble", model, model, other, "--output", tmp_path / "all")
    frames, joined = torch.rand(2, 1, 224, 224), load_network(tmp_path / "all")
    assert torch.allclose(
        joined(frames), (2 * load_network(model)(frames) + load_network(other)(frames)) / 3, atol=1e-5
    )
    exact, fastest = (Segmenter(tmp_path / "all", precision=each).segment(phantom.scan) for each in ("fp32", "auto"))
    assert dice(exact.mask, fastest.mask) > 0.995 and exact.model["trained_on_phantoms"]
    config = ConfigParser(ConfigParser.load_config_file(tmp_path / "all" / "configs" / "inference.yaml"))
    config.get_parsed_content("network_def").load_state_dict(joined.state_dict())
    assert (
        read_json(tmp_path / "all" / "configs" / "metadata.json")["microseg_monai"]["weights_sha256"]
        == exact.model["weights_sha256"]
    )

    assert "already holds a trained model" in microseg("ensemble", model, other, "--output", tmp_path / "all", status=1)
    aliased = train(tiny_data, tmp_path / "paper", "lite", "paper", epochs=1, **SMALL_LITE)
    with pytest.raises(MicrosegError, match="one recipe and resolution"):
        ensemble([model, aliased], tmp_path / "mixed")
    with pytest.raises(MicrosegError, match="is one of the models"):
        ensemble([model, other], other, overwrite=True)


def test_the_second_view_can_be_switched(model, phantom):
    frame = phantom.scan.frames[24]
    single, double = (Segmenter(model, precision="fp32", tta=tta) for tta in (False, True))
    assert np.array_equal(single.segment(frame).mask[0], double.segment_frame(frame))
    assert not np.array_equal(single.segment(frame).mask, double.segment(frame).mask)


def test_uncertainty_is_the_expected_share_of_wrong_pixels():
    odds = np.log(np.array([[[9, 9, 9, 9, 1 / 4, 1e-9]]]))
    assert Uncertainty.of(odds).score == pytest.approx((4 * 0.1 + 0.2) / 4, rel=0.01)
    assert Uncertainty.of(-np.abs(odds)).score == 1


@pytest.mark.parametrize("side", ["bottom", "top"])
def test_the_model_is_unsure_where_it_is_wrong(side, model, phantom):
    frames, truth = (pixels[14:34, :: 1 if side == "bottom" else -1] for pixels in (phantom.scan.frames, phantom.truth))
    result = Segmenter(model, geometry={"probe_side": side}).segment(frames)
    doubt = np.stack([cv2.resize(each, truth.shape[:0:-1]) for each in result.uncertainty.maps])
    assert doubt[result.mask != truth].mean() > 3 * doubt[result.mask == truth].mean()
