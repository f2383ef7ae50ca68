import copy
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from microseg_monai import MicrosegError, Segmenter, train
from microseg_monai.components import MixedPrecisionInferer
from microseg_monai.io import scans
from microseg_monai.networks import LiteNet
from microseg_monai.weights.model import load_model
from microseg_monai.workflows.recipes import finetuning_config, run_training
from tests.helpers import SMALL, SMALL_LITE, kill_when, noise, write_json


def weights(folder):
    return torch.load(folder / "models" / "model.pt")


def scalars(folder, name):
    return [event.value for event in EventAccumulator(str(folder / "logs")).Reload().Scalars(name)]


def test_training_logs_to_tensorboard_and_learns(model):
    assert scalars(model, "validation_dice")[-1] > 0.85
    assert scalars(model, "epoch_loss")[-1] < scalars(model, "epoch_loss")[0] / 2


def test_the_default_recipe_is_the_papers(tiny_data, tmp_path):
    folder = train(
        tiny_data, tmp_path / "m", pretrained="none", epochs=4, **{f"network_def#{k}": v for k, v in SMALL.items()}
    )
    assert scalars(folder, "learning_rate") == pytest.approx([0.01 * (1 - step / 4) ** 0.9 for step in range(4)])
    description = load_model(folder).description
    assert (description.sampling.method, description.training["batch_size"]) == ("halved", 16)
    assert Segmenter(folder, runtime="torch").segment(noise()).settings["sampling"] == "halved"


def test_each_volume_is_decoded_once(tiny_data, tmp_path, monkeypatch):
    read, real = [], scans.read_image
    monkeypatch.setattr(scans, "read_image", lambda path: read.append(path) or real(path))
    train(tiny_data, tmp_path / "m", "lite", epochs=3, **SMALL_LITE)
    assert sorted(read) == sorted((tiny_data / "images").glob("*.nii.gz"))


def test_a_killed_run_resumes_to_the_same_weights(tiny_data, tmp_path):
    overlay = write_json(tmp_path / "o.json", SMALL_LITE | {"epochs": 25, "train#handlers#0#min_seconds": 0})
    killed = tmp_path / "killed"
    command = [sys.executable, "-m", "microseg_monai", "train", tiny_data, "--network", "lite", "--device", "cpu"]
    command += ["--config", overlay, "--output", killed]
    kill_when(command, (killed / "logs" / "resume.pt").exists)
    with pytest.raises(MicrosegError, match="holds no trained weights"):
        Segmenter(killed)
    with pytest.raises(MicrosegError, match="interrupted run with other settings"):
        train(tiny_data, killed, "lite", overlays=[overlay], seed=1)
    assert "Resuming after epoch" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    subprocess.run([*command[:-1], tmp_path / "whole"], check=True)
    assert all(torch.equal(value, weights(killed)[key]) for key, value in weights(tmp_path / "whole").items())
    assert not (killed / "logs" / "resume.pt").exists()


def test_a_trained_model_is_not_replaced_unasked(model, tiny_data):
    with pytest.raises(MicrosegError, match="already holds a trained model"):
        train(tiny_data, model, "lite", **SMALL_LITE)


def test_an_overlay_and_a_device_as_users_write_them(tiny_data, tmp_path):
    (tmp_path / "o.yaml").write_text("rate: 1e-3\nlearning_rate: '@rate'\n")
    train(tiny_data, tmp_path / "m", "lite", overlays=[tmp_path / "o.yaml"], epochs=1, device="auto", **SMALL_LITE)
    assert load_model(tmp_path / "m").description.training["learning_rate"] == 0.001


@pytest.mark.parametrize(
    ("overlay", "settings", "cause"),
    [
        ({"learning_rat": 0.5}, {}, "no setting named learning_rat"),
        ({"network_def#tricafe": False}, {}, "unexpected keyword argument 'tricafe'"),
        ({}, {"device": "gpu"}, "expected auto, cpu"),
        ({"learning_rate": "1,5e-3"}, {}, "learning_rate must be a number"),
        ({"epochs": "2"}, {}, "epochs must be a whole number"),
        ({"validation_interval": 0}, {}, "validation_interval must be a whole number"),
        ({"recipe": "tuned"}, {"recipe": "paper"}, "only names what was run"),
        ({"folds": 4}, {}, "has only 3 patients"),
    ],
)
def test_a_wrong_setting_is_named(overlay, settings, cause, tiny_data, tmp_path):
    overlays = [write_json(tmp_path / "o.json", SMALL_LITE | overlay)]
    with pytest.raises(MicrosegError, match=cause):
        train(tiny_data, tmp_path / "m", "lite", overlays=overlays, **settings)


def test_geometry_in_an_overlay_and_in_options_both_count_towards_a_finished_fold(tiny_data, tmp_path):
    def run(side, **geometry):
        overlay = write_json(
            tmp_path / "o.json", SMALL_LITE | {"geometry": {"probe_side": side}, "fold": 0, "folds": 2}
        )
        train(tiny_data, tmp_path / "m", "lite", overlays=[overlay], epochs=1, geometry=geometry)

    run("top")
    run("top", probe_radius_mm=9)
    for side, geometry in (("bottom", {}), ("top", {"geometry": "stack"})):
        with pytest.raises(MicrosegError, match="other settings or data"):
            run(side, **geometry)


def test_finetuning_another_network_names_the_option(model, tiny_data, tmp_path):
    with pytest.raises(MicrosegError, match=r"is a LiteNet.*--network"):
        train(tiny_data, tmp_path / "m", finetune=model, **{f"network_def#{k}": v for k, v in SMALL.items()})


def test_a_diverging_run_writes_no_model(tiny_data, tmp_path):
    with pytest.raises(MicrosegError, match="the loss became"):
        train(tiny_data, tmp_path / "m", "lite", "paper", epochs=30, learning_rate=1e30, **SMALL_LITE)
    assert not (tmp_path / "m" / "models").exists()


def test_finetuning_on_windows_keeps_the_models_history(model, tiny_data, tmp_path):
    folder = train(tiny_data, tmp_path / "#1 é", "lite", finetune=str(model), epochs=1, resolution=320, **SMALL_LITE)
    earlier, later = (set(load_model(path).description.training_scans) for path in (model, folder))
    assert earlier < later
    assert Segmenter(str(folder), runtime="torch").segment(noise()).settings["resolution"] == 320


def test_a_bare_checkpoint_is_finetuned_as_its_own_network(model, tiny_data, tmp_path):
    run_training(finetuning_config(model / "models" / "model.pt", tiny_data, tmp_path / "m", {"epochs": 1}))
    earlier, later = (load_model(path).description for path in (model, tmp_path / "m"))
    assert (later.network, later.sampling) == (earlier.network, earlier.sampling)
    assert str(model) not in (tmp_path / "m" / "configs" / "train.yaml").read_text()


@pytest.mark.cuda
def test_cuda_graphs_give_the_same_gradients_and_statistics():
    networks = [LiteNet(width=16).cuda()]
    networks.append(copy.deepcopy(networks[0]))
    inferers = [MixedPrecisionInferer("fp32", cuda_graphs) for cuda_graphs in (False, True)]
    for size in (5, 5, 2, 5, 2):
        frames = torch.rand(size, 1, 64, 64, device="cuda")
        for network, inferer in zip(networks, inferers, strict=True):
            network.zero_grad()
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                sum(logits.square().mean() for logits in inferer(frames, network)).backward()
        for read in (lambda network: [weight.grad for weight in network.parameters()], torch.nn.Module.buffers):
            eager, replayed = (torch.cat([tensor.flatten() for tensor in read(network)]) for network in networks)
            assert (eager - replayed).norm() < 0.01 * eager.norm()
        with torch.no_grad():
            for first, second in zip(*(network.parameters() for network in networks), strict=True):
                second.copy_(first.sub_(0.01 * first.grad))


def test_a_saved_recipe_as_an_overlay_trains_one_model(model, tiny_data, tmp_path):
    train(tiny_data, tmp_path / "m", "lite", overlays=[model / "configs" / "train.yaml"], epochs=1)
    assert not (tmp_path / "m" / "folds").exists()
