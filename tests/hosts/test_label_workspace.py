"""The Label app's parts that need no server."""

import shutil

import numpy as np
import pytest

from microseg_monai.datasets.cases import load_case
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.io.options import GeometryOptions
from microseg_monai.label.cases import Cases
from microseg_monai.label.datastore import SweepDatastore
from microseg_monai.label.labels import EXPERT, TRAINEE, Labels
from microseg_monai.label.models import Models
from microseg_monai.label.options import LabelOptions
from microseg_monai.label.retraining import Retrain
from tests.helpers import fan, load_nifti, noise, save_nifti, save_series, write_json


def labelled(studies):
    save_nifti(studies / "scan.nii", noise())
    labels = Labels(studies / "labels", Cases(studies, studies / "labels", GeometryOptions()))
    labels.save(labels.cases.read("scan"), EXPERT, noise() // 200, {})
    return labels


def test_labels_follow_a_moved_file_and_not_its_namesake(tmp_path):
    labels = labelled(tmp_path)
    save_nifti(tmp_path / "another" / "scan.nii", noise(seed=1))
    (tmp_path / "scan.nii").rename(tmp_path / "another" / "z.nii")
    labels.cases.refresh()
    assert [(entry["image"], entry["label"]) for entry in labels.datalist()] == [
        ("../another/z.nii", "final/scan.nii.gz")
    ]
    assert len(labels.cases.sources) == 2 and not labels.cases.problems


@pytest.mark.parametrize("replaced", [False, True])
def test_labels_follow_a_copy_once_the_original_is_gone_or_replaced(replaced, tmp_path):
    labels = labelled(tmp_path)
    shutil.copy(tmp_path / "scan.nii", tmp_path / "done.nii")
    labels.cases.refresh()
    (tmp_path / "scan.nii").unlink()
    if replaced:
        save_nifti(tmp_path / "scan.nii", noise(seed=1))
    labels.cases.refresh()
    assert [entry["image"] for entry in labels.datalist()] == ["../done.nii"]
    assert len(SweepDatastore(labels).get_unlabeled_images()) == replaced


def test_a_scans_own_geometry_can_be_corrected_after_it_is_labelled(tmp_path):
    write_json(tmp_path / "scan.geometry.json", {"angles_deg": [0, 1, 2, 3, 4], "spacing_mm": 0.2})
    labels = labelled(tmp_path)
    write_json(tmp_path / "scan.geometry.json", {"angles_deg": [4, 3, 2, 1, 0], "spacing_mm": 0.3})
    case = load_case(*open_dataset(labels.write_datalist()).train, GeometryOptions())
    assert case.scan.spacing == (0.3, 0.3) and np.array_equal(case.truth, case.scan.frames // 200)


def test_two_readers_may_see_one_sweep_in_different_orders(tmp_path):
    datasets = list(phantom_datasets(fan(noise(), range(5))))[::-1]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber = number
    studies, workspace = save_series(tmp_path / "studies", datasets), tmp_path / "work"
    expert, trainee = (
        SweepDatastore(Labels(workspace, Cases(studies, workspace, GeometryOptions(geometry=kind)), reader))
        for reader, kind in ((EXPERT, "fan"), (TRAINEE, None))
    )
    (case,) = expert.list_images()
    shown = load_nifti(expert.get_image_uri(case))
    assert np.array_equal(load_nifti(trainee.get_image_uri(case)), shown[::-1])
    expert.save_label(case, save_nifti(tmp_path / "drawn.nii", shown // 200), EXPERT, {})
    assert np.array_equal(load_nifti(expert.get_label_uri(case, EXPERT)), shown // 200)


def test_the_rate_is_lowered_once_whatever_a_models_folder_is_called(model, tmp_path):
    labels = labelled(tmp_path / "studies")

    def retraining(start, name):
        copy = shutil.copytree(start, tmp_path / name)
        return Retrain(Models(LabelOptions(model=str(copy), studies=labels.cases.studies, output=labels.folder)))

    first = retraining(model, "round-1")
    trained = first({"max_epochs": 1}, SweepDatastore(labels))["model"]
    assert first.rate == retraining(trained, "best").rate == pytest.approx(3e-4)
