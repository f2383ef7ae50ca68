import shutil

import nibabel
import numpy as np
import yaml
from monai.apps.auto3dseg import AutoRunner

from microseg_monai import Segmenter, ensemble
from microseg_monai.core.shipped import AUTO3DSEG_TEMPLATES
from microseg_monai.weights.model import load_model
from tests.helpers import SMALL, SMALL_LITE, dice, documented, load_nifti, microseg, rows, write_json

PARTS = {"image": "images", "label": "masks", "non_expert": "non_expert"}


def write_datalist(folder, cases):
    training = [{key: f"train/{part}/phantom_0{n}.nii.gz" for key, part in PARTS.items()} for n in range(cases)]
    datalist = {"training": training, "testing": [{"image": "test/images/phantom_08.nii.gz"}]}
    return write_json(folder / "datalist.json", datalist)


def test_the_manuals_two_folds_are_analysed_trained_and_ensembled(phantom_data, tmp_path):
    write_datalist(tmp_path, 8)
    smaller = {'{"num_epochs": 90}': SMALL_LITE | {"num_epochs": 16}}
    templates, work = microseg("bundles", "--auto3dseg").strip(), tmp_path / "work"
    documented("docs/auto3dseg.md", "AutoRunner", tmp_path, DATA=phantom_data, TEMPLATES=templates, **smaller)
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
    source = {
        "modality": "US",
        "dataroot": str(phantom_data),
        "datalist": str(write_datalist(tmp_path, 2)),
        "num_fold": 2,
    }
    names = ["microsegnet", "hefflpnet"]
    automatic = AutoRunner(str(tmp_path / "work dir"), source, names, templates_path_or_url=str(templates))
    automatic.set_num_fold(1)
    automatic.run()
    for name in ("MicroSegNet", "HEFFLPNet"):
        assert load_model(tmp_path / "work dir" / f"{name.lower()}_0" / "model").summary["network"] == name
    assert list(tmp_path.glob("work dir/ensemble_output/**/*.nii.gz"))
