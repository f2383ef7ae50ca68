"""No patient lands on both sides of a split unnoticed."""

import shutil

import pytest

from microseg_monai import MicrosegError
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.datasets.patients import patient_of
from microseg_monai.datasets.splits import split_by_patient
from tests.helpers import microseg, noise, real_data, save_nifti, save_series, write_json
from tests.test_dicom_reading import series


def test_the_split_keeps_patients_whole_and_the_test_part_out():
    split = split_by_patient(real_data("hc18"), 0.2)
    training, held_out = ({patient_of(case) for case in cases} for cases in (split.train, split.validation))
    assert len(split.train) + len(split.validation) == 195 > len(training) + len(held_out)
    assert not training & held_out and len(held_out) == round(0.2 * len(training | held_out))


def test_names_that_repeat_in_each_patients_folder_tell_no_patient(tmp_path):
    entries = []
    for seed, name in enumerate(f"p{patient}/sweep{sweep}" for patient in range(2) for sweep in range(2)):
        save_nifti(tmp_path / f"{name}.nii", noise(seed=seed))
        save_nifti(tmp_path / f"{name}_mask.nii", noise(seed=seed) // 200)
        entries.append({"image": f"{name}.nii", "label": f"{name}_mask.nii"})
    path = write_json(tmp_path / "list.json", entries)
    for options in ({"validation_fraction": 0.5}, {"validation_fraction": 0, "fold": 0, "folds": 2}):
        with pytest.raises(MicrosegError, match="give the datalist a `patient`"):
            split_by_patient(path, **options)
    assert len(split_by_patient(path, 0).train) == 4 and "have one name" in microseg("check", path)
    scoring = "evaluate", path, "--predictions", tmp_path / "p0", "--output", tmp_path / "scores"
    for name in ("sweep0", "sweep1"):
        save_nifti(tmp_path / "masks" / f"{name}.nii", noise() // 200)
    assert "fits both" in microseg(*scoring[:3], tmp_path / "masks", *scoring[4:], status=1)


@pytest.mark.parametrize(("ids", "patients"), [("AABC", [0, 0, 1, 1, 1]), ("AAAA", [0, 1, 2, 2, 2])])
def test_dicom_tags_and_names_both_join_a_patients_sweeps(ids, patients, tmp_path):
    for name, patient in zip(("1", "2", "3_first", "3_second"), ids, strict=True):
        save_series(tmp_path / "images" / name, series(PatientID=patient))
    save_nifti(tmp_path / "images" / "3_third.nii", noise())
    found = list(map(patient_of, open_dataset(tmp_path).train))
    assert [list(dict.fromkeys(found)).index(name) for name in found] == patients


def test_a_patient_in_two_parts_is_noticed_by_their_tags(tmp_path):
    for name, patient in (("train/images/1", "A"), ("train/images/2", "B"), ("testing/images/9", "A")):
        save_series(tmp_path / name, series(PatientID=patient))
    assert "1 patients of the test part" in open_dataset(tmp_path).leaks("test")[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,patient\na.nii,1\nb.nii,\n", "line 3: has no patient"),
        ("image,fold\na.nii,0\nb.nii,test\n", "name parts in `split`"),
        ("image,split\na.nii,train\nb.nii,\n", "line 3: the split must be"),
    ],
)
def test_a_half_filled_column_is_refused(text, cause, tmp_path):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(MicrosegError, match=cause):
        open_dataset(tmp_path / "list.csv")


def test_every_way_to_state_a_part_counts(tmp_path):
    first, second = ({"image": f"imagesTr/{name}.nii", "label": f"labelsTr/{name}.nii"} for name in "ab")
    assert (
        len(open_dataset(write_json(tmp_path / "list.json", [first, second | {"split": "Test", "fold": "NA"}])).test)
        == 1
    )
    for name in (*first.values(), *second.values()):
        save_nifti(tmp_path / "msd" / name, noise())
    write_json(tmp_path / "msd" / "dataset.json", {"training": [first], "validation": [second]})
    for name in ("images", "labels"):
        shutil.copytree(tmp_path / "msd" / f"{name}Tr", tmp_path / "msd" / f"{name}Ts")
    for part in ("Training", "valid", "testing"):
        shutil.copytree(tmp_path / "msd" / "imagesTr", tmp_path / "own" / part / "images")
    for name in ("msd", "own"):
        assert list(open_dataset(tmp_path / name).parts) == ["train", "validation", "test"]


def test_training_says_when_its_validation_is_no_test(model, phantom_data, tmp_path):
    entries = [
        {"image": case["image"], "label": case["label"], "patient": "A"} for case in open_dataset(phantom_data).train
    ]
    path = write_json(tmp_path / "list.json", {"training": entries[:1], "validation": entries[1:2]})
    overlay = write_json(tmp_path / "small.json", {"network_def#width": 16, "epochs": 1})
    options = "--network", "lite", "--config", overlay, "--finetune", model
    printed = microseg("train", path, *options, "--output", tmp_path / "m")
    assert "1 patients of the validation part" in printed and "trained on 1 of the validation scans" in printed
    assert "validation scans seen in training | 1" in (tmp_path / "m" / "docs" / "README.md").read_text()
