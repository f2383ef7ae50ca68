"""The Label app's parts that need no server."""

import shutil

import numpy as np
import pytest

from microseg_monai import MicrosegError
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


def test_labels_follow_files_that_swap_names_and_stay_with_one_that_is_saved_again(tmp_path):
    labels = labelled(tmp_path)
    save_nifti(tmp_path / "other.nii", noise(seed=1))
    labels.save(labels.cases.read("other"), EXPERT, noise(seed=1) // 200, {})
    for old, new in (("scan", "moving"), ("other", "scan"), ("moving", "other")):
        (tmp_path / f"{old}.nii").rename(tmp_path / f"{new}.nii")
    assert np.array_equal(labels.cases.read("scan").frames, noise())
    save_nifti(tmp_path / "other.nii", noise(), np.diag([0.2, 0.2, 1, 1]))
    assert labels.cases.read("scan").spacing and len(labels.datalist()) == 2 and not labels.cases.problems


def test_another_scan_under_a_labelled_name_is_a_new_case(tmp_path):
    labels = labelled(tmp_path)
    for seed in (1, 2, 3):
        save_nifti(tmp_path / "scan.nii", noise(seed=seed))
        labels.cases.refresh()
        (case,) = SweepDatastore(labels).get_unlabeled_images()
        labels.save(labels.cases.read(case), EXPERT, noise(seed=seed) // 200, {})
    save_nifti(tmp_path / "back.nii", noise())
    assert np.array_equal(labels.cases.read("scan").frames, noise()) and len(labels.cases.problems) == 2


def test_a_renamed_cine_keeps_its_label_and_the_sidecar_above_it(tmp_path):
    cine = next(iter(phantom_datasets(fan(noise(), range(5)))))
    cine.set_pixel_data(noise(), "MONOCHROME2", 8)
    folder = save_series(tmp_path / "p1" / "series", [cine], "first.dcm")
    write_json(tmp_path / "geometry.json", {"probe_side": "top"})
    labels = Labels(tmp_path / "labels", Cases(tmp_path, tmp_path / "labels", GeometryOptions()))
    labels.save(labels.cases.read(*labels.cases.sources), EXPERT, noise() // 200, {})
    (folder / "first.dcm").rename(folder / "second.dcm")
    labels.cases.refresh()
    assert load_case(*open_dataset(labels.write_datalist()).train, GeometryOptions()).scan.geometry.probe_side == "top"


def test_a_row_that_fits_two_scans_stops_only_those(tmp_path):
    for name in ("a/scan", "b/scan", "other"):
        save_nifti(tmp_path / f"{name}.nii", noise())
    (tmp_path / "spacing.csv").write_text("file,spacing\nscan.nii,0.1\nother.nii,0.2\n")
    cases = Cases(tmp_path, tmp_path / "labels", GeometryOptions(tmp_path / "spacing.csv"))
    assert cases.read("other").spacing == (0.2, 0.2)
    with pytest.raises(MicrosegError, match="fits both"):
        cases.read("scan")


def test_a_round_that_takes_a_discarded_ones_name_is_loaded(model, tmp_path):
    labels = labelled(tmp_path)
    models, hashes = Models(LabelOptions(model=str(model), studies=tmp_path, output=labels.folder)), set()
    for epochs in (1, 2):
        trained = Retrain(models)({"max_epochs": epochs}, SweepDatastore(labels))["model"]
        hashes.add(models.pipeline.model.summary["weights_sha256"])
        shutil.rmtree(trained)
    assert len(hashes) == 2


def test_moved_copies_keep_their_labels_and_their_rows(tmp_path):
    (tmp_path / "spacing.csv").write_text("case,spacing\na,0.1\nb,0.2\nunlabelled,0.3\n")
    for name in ("a", "b", "unlabelled"):
        save_nifti(tmp_path / "old" / f"{name}.nii", noise())
    cases = Cases(tmp_path, tmp_path / "labels", GeometryOptions(tmp_path / "spacing.csv"))
    for name in "ab":
        Labels(tmp_path / "labels", cases).save(cases.read(name), EXPERT, noise() // 200, {})
    (tmp_path / "old").rename(tmp_path / "new")
    cases.refresh()
    assert [cases.read(name).spacing[0] for name in sorted(cases.sources)] == [0.1, 0.2, 0.3] and not cases.problems
