"""The real configs, through MONAI's own bundle tools."""

import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import yaml
from monai import bundle

from microseg_monai import Segmenter
from tests.helpers import ROOT, SMALL, load_nifti, microseg, read_json, real_data, write_json

NAMES = ["microsegnet", "hefflpnet"]


def config(name, file):
    return str(ROOT / "bundles" / name / "configs" / file)


@pytest.mark.parametrize("name", NAMES)
def test_train_then_evaluate_then_infer(name, tiny_data, tmp_path):
    command = [sys.executable, "-m", "monai.bundle", "run", "training", "--config_file", config(name, "train.yaml")]
    command += ["--dataset_dir", tiny_data, "--epochs", "1", "--pretrained", "none"]
    command += [f"--network_def#{key}={value}" for key, value in (SMALL | {"deep_supervision": False}).items()]
    subprocess.run(command, check=True, cwd=tmp_path)
    trained = tmp_path / "trained" / name
    assert all(str(tmp_path) not in path.read_text() for path in (trained / "configs").iterdir())
    assert "phantoms" in (trained / "docs" / "README.md").read_text()

    places = {"bundle_root": str(trained), "precision": "fp32"}
    bundle.run(
        config_file=config(name, "evaluate.yaml"), dataset_dir=str(tiny_data), output_dir=str(tmp_path / "s"), **places
    )
    summary = read_json(tmp_path / "s" / "summary.json")
    assert summary["model"]["network"].lower() == name
    assert "trained on 3 of these 3 scans" in summary["notices"][1]

    scans = str(tiny_data / "images")
    for index, file in enumerate([config(name, "inference.yaml"), str(trained / "configs" / "inference.yaml")]):
        bundle.run(config_file=file, dataset_dir=scans, output_dir=str(tmp_path / f"r{index}"), **places)
        assert load_nifti(tmp_path / f"r{index}" / "phantom_01" / "mask.nii.gz").shape == (4, 60, 86)

    # A host builds `network_def` from the trained bundle's one config, and retrains from its merged recipe.
    parser = bundle.ConfigParser(bundle.ConfigParser.load_config_file(trained / "configs" / "inference.yaml"))
    parser.get_parsed_content("network_def").load_state_dict(Segmenter(trained).pipeline.model.network.state_dict())
    bundle.run(
        config_file=str(trained / "configs" / "train.yaml"),
        dataset_dir=str(tiny_data),
        bundle_root=str(tmp_path / "again"),
    )
    assert (tmp_path / "again" / "models" / "model.pt").is_file()


def test_the_bundle_the_command_and_python_give_one_mask(model, sweep, tmp_path):
    expected = Segmenter(model, precision="fp32", batch_size=5).segment(sweep).mask
    file = str(model / "configs" / "inference.yaml")
    bundle.run(
        config_file=file,
        bundle_root=str(model),
        dataset_dir=str(sweep),
        output_dir=str(tmp_path / "a"),
        precision="fp32",
    )
    microseg("segment", sweep, "--model", model, "--output", tmp_path / "b", "--precision", "fp32")
    masks = [load_nifti(path) for path in tmp_path.glob("*/*/mask.nii.gz")]
    assert len(masks) == 2 and expected.any() and all(np.array_equal(mask, expected) for mask in masks)


@pytest.mark.parametrize("name", NAMES)
def test_verify_net_in_out(name):
    files = config(name, "metadata.json"), config(name, "inference.yaml")
    bundle.verify_net_in_out("network_def", *files)
    wrong = {"_meta_#network_data_format#outputs#pred#num_channels": 2}
    with pytest.raises(ValueError, match="channel number"):
        bundle.verify_net_in_out("network_def", *files, **wrong)


@pytest.mark.parametrize("name", [*NAMES, "trained"])
def test_verify_metadata(name, model, tmp_path):
    metadata = str(model / "configs" / "metadata.json") if name == "trained" else config(name, "metadata.json")
    schema = str(shutil.copy(real_data("meta_schema_20240725.json"), tmp_path))
    bundle.verify_metadata(metadata, schema)
    write_json(tmp_path / "broken.json", {k: v for k, v in read_json(metadata).items() if k != "monai_version"})
    with pytest.raises(ValueError, match="monai_version"):
        bundle.verify_metadata(str(tmp_path / "broken.json"), schema)


@pytest.mark.parametrize(
    "file", ["train.yaml", "inference.yaml", "evaluate.yaml", "tuned.yaml", "multi_gpu_train.yaml"]
)
def test_the_two_bundles_differ_only_where_the_papers_do(file):
    first, second = (yaml.safe_load((ROOT / config(name, file)).read_text()) for name in NAMES)
    differing = {key for key in first | second if first.get(key) != second.get(key)}
    assert differing <= {"bundle_root", "network_def", *["epochs", "batch_size"] * (file == "train.yaml")}


def test_training_into_a_source_bundle_leaves_its_configs(tiny_data, tmp_path):
    folder = shutil.copytree(ROOT / "bundles" / "microsegnet", tmp_path / "copy")
    assert "source of another network" in microseg(
        "train", tiny_data, "--network", "lite", "--output", folder, status=1
    )


def test_the_wheel_ships_the_bundles_and_templates(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], check=True, cwd=ROOT)
    shipped = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = [path for path in (ROOT / "bundles").rglob("*") if path.is_file()]
    assert {f"microseg_monai/{path.relative_to(ROOT).as_posix()}" for path in files} <= shipped
    assert "microseg_monai/reports/templates/case.html" in shipped


@pytest.mark.parametrize("name", ["docs/README.md", "configs/train.yaml"])
def test_training_leaves_another_projects_files(name, tiny_data, tmp_path):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text("mine")
    assert "is no bundle" in microseg("train", tiny_data, "--network", "lite", "--output", tmp_path, status=1)
    assert (tmp_path / name).read_text() == "mine"
