import shutil

import nibabel
import numpy as np
import yaml
from monai.apps.auto3dseg import AutoRunner

from microseg_monai import Segmenter, ensemble
from microseg_monai.core.shipped import AUTO3DSEG_TEMPLATES
from microseg_monai.weights.model import load_model
from tests.helpers import SMALL, SMALL_LITE, dice, load_nifti, rows, write_json


def runner(data, tmp_path, algos, cases=8, templates=AUTO3DSEG_TEMPLATES):
    training = [{key: f"train/{part}/phantom_0{n}.nii.gz" for key, part in PARTS.items()} for n in range(cases)]
    datalist = {"training": training, "testing": [{"image": "test/images/phantom_08.nii.gz"}]}
    source = {"modality": "US", "dataroot": str(data), "datalist": str(write_json(tmp_path / "list.json", datalist))}
    return AutoRunner(str(tmp_path / "work dir"), source | {"num_fold": 2}, algos, templates_path_or_url=str(templates))


PARTS = {"image": "images", "label": "masks", "non_expert": "non_expert"}


def test_two_folds_are_analysed_trained_and_ensembled(phantom_data, tmp_path):
    automatic, work = runner(phantom_data, tmp_path, ["lite"]), tmp_path / "work dir"
    automatic.set_training_params(SMALL_LITE | {"num_epochs": 16})
    automatic.run()
    assert (work / "datastats.yaml").is_file()
    scored = [row for fold in (0, 1) for row in rows(work / f"lite_{fold}" / "scores" / "cases.csv")]
    assert len({row["case"] for row in scored}) == 8 and {row["seen_in_training"] for row in scored} == {"False"}

    scan = phantom_data / "test" / "images" / "phantom_08.nii.gz"
    (output,) = work.glob("ensemble_output/**/*.nii.gz")
    assert np.allclose(nibabel.load(output).affine, nibabel.load(scan).affine)
    assert dice(load_nifti(output), load_nifti(phantom_data / "test" / "masks" / scan.name)) > 0.8
    bundle = ensemble(sorted(work.glob("lite_*/model")), tmp_path / "both")
    assert dice(load_nifti(output), Segmenter(bundle, cleanup=False).segment(scan).mask) > 0.99


def test_the_published_networks_templates(phantom_data, tmp_path):
    templates = shutil.copytree(AUTO3DSEG_TEMPLATES, tmp_path / "templates")
    small = {"epochs": 1, "pretrained": "none"} | {f"network_def#{key}": value for key, value in SMALL.items()}
    for path in templates.glob("*/configs/hyper_parameters.yaml"):
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"settings": small}))
    automatic = runner(phantom_data, tmp_path, ["microsegnet", "hefflpnet"], 2, templates)
    automatic.set_num_fold(1)
    automatic.run()
    for name in ("MicroSegNet", "HEFFLPNet"):
        assert load_model(tmp_path / "work dir" / f"{name.lower()}_0" / "model").summary["network"] == name
    assert list(tmp_path.glob("work dir/ensemble_output/**/*.nii.gz"))
