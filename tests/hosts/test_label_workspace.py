"""The Label app's parts that need no server."""

import shutil

import pytest

from microseg_monai.io.options import GeometryOptions
from microseg_monai.label.cases import Cases
from microseg_monai.label.datastore import SweepDatastore
from microseg_monai.label.labels import EXPERT, Labels
from microseg_monai.label.models import Models
from microseg_monai.label.options import LabelOptions
from microseg_monai.label.retraining import Retrain
from tests.helpers import noise, save_nifti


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


def test_the_rate_is_lowered_once_whatever_a_models_folder_is_called(model, tmp_path):
    labels = labelled(tmp_path / "studies")

    def retraining(start, name):
        copy = shutil.copytree(start, tmp_path / name)
        return Retrain(Models(LabelOptions(model=str(copy), studies=labels.cases.studies, output=labels.folder)))

    first = retraining(model, "round-1")
    trained = first({"max_epochs": 1}, SweepDatastore(labels, EXPERT))["model"]
    assert first.rate == retraining(trained, "best").rate == pytest.approx(3e-4)
