import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from microseg_monai import Segmenter, find_scans
from microseg_monai.datasets.cases import load_case
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.io.dicom.phantom_series import phantom_datasets, write_phantom_series
from microseg_monai.io.options import GeometryOptions
from microseg_monai.phantom import make_phantom
from tests.helpers import command, dice, free_port, noise, read_json, save_nifti, save_series, write_json
from tests.hosts.servers import running

pixels = sitk.GetArrayFromImage


@pytest.fixture
def studies(sweep, tmp_path):
    """The sweep, in one folder with another series, and noise that no model can be sure of."""
    folder = shutil.copytree(sweep, tmp_path / "études 1" / sweep.name)
    save_series(folder, phantom_datasets(make_phantom(3, 6).scan), "other{}.dcm")
    save_nifti(folder.parent / "noise.nii.gz", noise((4, 240, 342)))
    return folder.parent


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_whole_annotation_loop(model, studies, phantom, exact, tmp_path):
    case, workspace, before = exact.scan.name, studies / "labels", snapshot(studies) | snapshot(model)
    serve = command("label", "--model", model, "--studies", studies, "--precision", "fp32")
    with running([*serve, "--trainee"], tmp_path) as client:
        info = client.ask("GET", "/info/").json()
        assert list(info["models"]) == ["microseg", "trainee"] and info["labels"] == ["prostate"]
        assert info["datastore"]["total"] == 3 and "phantoms" in info["description"]
        samples = [client.ask("POST", "/activelearning/uncertainty", json={}).json() for _ in range(3)]
        doubts = [sample["uncertainty"] for sample in samples]
        assert samples[0]["id"] == "noise" and doubts == sorted(set(doubts), reverse=True)

        shown = sitk.ReadImage(next(sample["path"] for sample in samples if sample["id"] == case))
        assert np.array_equal(pixels(shown), phantom.scan.frames)
        mask, about = client.infer("microseg", case, result_extension=".nrrd")
        assert np.array_equal(pixels(mask), exact.mask) and about["volume_ml"] == pytest.approx(exact.volume_ml)
        assert (mask.GetSpacing(), mask.GetDirection()) == (shown.GetSpacing(), shown.GetDirection())
        assert client.save(case, phantom.second_reader, shown)["stored_as"] == "the trainee's"
        assert client.ask("GET", "/datastore/").json()["completed"] == 0

    with running(serve, tmp_path) as client:
        sample = client.ask("POST", "/activelearning/uncertainty", json={}).json()
        assert (sample["id"], sample["has_trainee_label"]) == (case, True)
        assert np.array_equal(pixels(client.infer("trainee", case)[0]), phantom.second_reader)
        client.save(case, exact.mask, shown)
        assert client.save(case, phantom.truth, shown)["volume_ml"] == pytest.approx(phantom.gland.volume_ml, rel=0.01)
        (replaced,) = (workspace / "history" / "final").glob("*.nii.gz")
        assert np.array_equal(pixels(sitk.ReadImage(replaced)), exact.mask)
        proposal = client.infer("microseg", "noise")[0]
        client.save("noise", 0 * pixels(proposal), proposal)

        client.train("microseg", max_epochs=1)
        (retrained,) = workspace.glob("models/*/round-1")
        mask, after = client.infer("microseg", case)
        assert after["model"]["weights_sha256"] != about["model"]["weights_sha256"]
        assert np.array_equal(pixels(mask), Segmenter(retrained, precision="fp32").segment(phantom.scan).mask)
        assert dice(pixels(mask), phantom.truth) > 0.85
        first_round = snapshot(retrained)
        client.ask("POST", "/train/microseg", params={"run_sync": True}, json={"max_epochs": 1})
        assert retrained.with_name("round-2").is_dir() and snapshot(retrained) == first_round

    cases = {entry["label"].split("/")[-1]: entry for entry in open_dataset(workspace / "datalist.json").train}
    trained_on = load_case(cases[f"{case}.nii.gz"], GeometryOptions())
    assert np.array_equal(trained_on.truth, phantom.truth)
    assert np.array_equal(trained_on.other_readers[0], phantom.second_reader)
    assert "original" in cases["noise.nii.gz"]["non_expert"]
    assert np.array_equal(pixels(sitk.ReadImage(workspace / "original" / f"{case}.nii.gz")), exact.mask)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(find_scans(studies)) == 3


def test_bad_requests_lose_nothing_and_web_pages_get_nothing(model, studies, exact, tmp_path):
    case, workspace = exact.scan.name, tmp_path / "work"
    with running(command("label", "--model", model, "--studies", studies, "--output", workspace), tmp_path) as client:
        mask, _ = client.infer("microseg", case)
        assert dice(pixels(mask), exact.mask) >= 0.998
        assert "It was kept as" in client.save(case, exact.mask[1:], mask, status=400)["detail"]
        assert "tag must be" in client.save(case, exact.mask, mask, status=400, tag="../elsewhere")["detail"]
        assert len(list(workspace.glob("history/refused/*.nii.gz"))) == 2 and not (workspace / "final").exists()
        assert "no case named" in client.ask("POST", "/infer/microseg", 400, params={"image": "absent"}).text
        assert "no label to train on" in client.ask("POST", "/train/microseg?run_sync=true", 400, json={}).text
        client.ask("DELETE", "/datastore/image", 400, params={"id": "noise"})
        client.save(case, exact.mask, mask, tag="trainee")
        client.ask("DELETE", "/datastore/label", params={"id": case, "tag": "trainee"})
        assert list(workspace.glob("history/trainee/*.nii.gz")) and (studies / "noise.nii.gz").exists()
        for header in ({"Origin": "http://localhost:3000"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "a.invalid"}):
            client.ask("GET", "/datastore/image", 403, params={"image": case}, headers=header)

        upload = {"file": ("scan.nii.gz", (studies / "noise.nii.gz").read_bytes())}
        assert client.ask("POST", "/infer/microseg?output=json", files=upload).json()["frames"] == 4
        write_phantom_series(studies / "new", make_phantom(4, 3).scan)
        save_nifti(studies / "a" / "noise.nii.gz", noise())
        client.ask("POST", "/activelearning/uncertainty", json={})
        assert len(client.ask("GET", "/datastore/?output=all").json()["objects"]) == 5
        assert client.infer("microseg", "noise")[1]["frames"] == 4  # a namesake does not take its name
    assert "stermann" not in str(read_json(workspace / "microseg-labels.json")) and not (studies / "labels").exists()


def test_wrong_weights_stop_the_app(model, studies, tmp_path):
    state = torch.load(model / "models" / "model.pt")
    state.popitem()
    torch.save(state, tmp_path / "wrong.pt")
    serve = command("label", "--model", tmp_path / "wrong.pt", "--studies", studies, "--port", free_port())
    done = subprocess.run(serve, capture_output=True, text=True, timeout=120)
    assert "wrong.pt: the weights do not fit" in done.stderr and "Traceback" not in done.stderr


def test_scans_that_change_while_they_are_open(model, phantom, tmp_path):
    studies, datasets = tmp_path / "studies", list(phantom_datasets(phantom.scan))[::-1]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber, dataset.SliceLocation = number, None
    (case,) = (source.name for source in find_scans(save_series(studies / "sweep", datasets)))
    save_nifti(studies / "file.nii", phantom.scan.frames[20:24])
    with running(command("label", "--model", model, "--studies", studies), tmp_path) as client:
        client.ask("HEAD", "/datastore/image", params={"image": case})
        shown = sitk.ReadImage(studies / "labels" / "frames" / "final" / f"{case}.nii.gz")
        write_json(studies / "sweep" / "geometry.json", {"angles_deg": phantom.scan.angles[::-1].tolist()})
        assert dice(pixels(client.infer("microseg", case)[0]), phantom.truth[::-1]) > 0.9
        saved = client.save(case, phantom.truth[::-1].copy(), shown)
        assert saved["volume_ml"] == pytest.approx(phantom.gland.volume_ml, rel=0.01)
        assert np.array_equal(pixels(sitk.ReadImage(studies / "labels" / "final" / f"{case}.nii.gz")), phantom.truth)

        client.ask("HEAD", "/datastore/image", params={"image": "file"})
        mask, _ = client.infer("microseg", "file")
        save_nifti(studies / "file.nii", phantom.scan.frames[30:34])
        assert "changed since it was opened" in client.save("file", pixels(mask), mask, status=400)["detail"]
        client.ask("HEAD", "/datastore/image", params={"image": "file"})
        client.save("file", pixels(mask), mask, tag="trainee")
        save_nifti(studies / "file.nii", phantom.scan.frames[10:14])
        assert "replaced or gone" in client.ask("POST", "/infer/trainee", 400, params={"image": "file"}).text
        assert "refused/file-" in client.save("file", pixels(mask), mask, status=400)["detail"]

        (studies / "sweep" / "0003.dcm").write_bytes(b"")
        client.ask("POST", "/activelearning/uncertainty", json={})
        status = client.ask("GET", "/datastore/").json()
        assert status["total"] == 1 and "0003.dcm" in status["problems"][0]
