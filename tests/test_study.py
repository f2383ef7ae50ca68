import shutil
import subprocess

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import stats

from microseg_monai import Segmenter, train
from microseg_monai.bundle_files import parse_config
from microseg_monai.metrics.statistics import bootstrap_interval, by_patient, paired_tests
from microseg_monai.networks import HEFFLPNet, MicroSegNet
from microseg_monai.networks.cost import network_cost
from microseg_monai.phantom import make_phantom
from microseg_monai.workflows.demo import write_phantom_case
from microseg_monai.workflows.study.plan import read_plan
from tests.helpers import SMALL, SMALL_LITE, command, kill_when, microseg, noise, rows, save_nifti, write_json

TABLES = ("summary.csv", "cases.csv", "comparisons.csv", "disagreement.csv")
FOLDERS = {"image": "images", "label": "masks", "non_expert": "non_expert"}
QUICK = {"network": "lite", "settings": SMALL_LITE | {"epochs": 3, "batch_size": 4, "validation_fraction": 0}}


def write_plan(path, variants, **more):
    path.write_text(yaml.safe_dump({"variants": variants, **more}, sort_keys=False))
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed in range(8):
        write_phantom_case(folder / ("train" if seed < 3 else "test"), make_phantom(seed, 5, (60, 86)))
    return folder


@pytest.fixture(scope="module")
def learned(model):
    """A variant that finds the gland. From scratch, so few steps give empty masks, whose scores all agree."""
    return QUICK | {"settings": QUICK["settings"] | {"finetune": str(model), "learning_rate": 3e-4}}


@pytest.fixture(scope="module")
def arguments(data, learned, tmp_path_factory):
    plan = {"tuned": learned, "paper": learned | {"recipe": "paper", "title": "<b>Paper</b>"}}
    return "study", data, "--seeds", 2, "--plan", write_plan(tmp_path_factory.mktemp("plan") / "plan.yaml", plan)


@pytest.fixture(scope="module")
def finished(arguments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    microseg(*arguments, "--output", folder)
    return folder


def test_a_killed_study_resumes_to_the_same_tables(arguments, finished, tmp_path):
    run = command(*arguments, "--output", tmp_path)
    kill_when(run, (tmp_path / "runs/paper/seed-1234/model/logs/progress.json").exists)
    first = tmp_path / "runs/tuned/seed-1234/model/models/model.pt"
    written = first.stat().st_mtime_ns
    assert not (tmp_path / "summary.csv").exists()
    workers = [subprocess.Popen(run) for _ in range(2)]  # they share what is left
    assert [worker.wait() for worker in workers] == [0, 0]
    assert first.stat().st_mtime_ns == written
    for name in TABLES:
        assert (tmp_path / name).read_text() == (finished / name).read_text()


def test_its_statistics_are_scipys(finished):
    cases = rows(finished / "cases.csv")
    tuned, paper = (
        np.reshape([float(row["strict_dice"]) for row in cases if row["variant"] == name], (2, 5)).mean(axis=0)
        for name in ("tuned", "paper")
    )
    assert min(*tuned, *paper) > 0.7 and not np.array_equal(tuned, paper)
    key = {"variant": "paper", "against": "tuned", "metric": "strict_dice"}
    (tested,) = (row for row in rows(finished / "comparisons.csv") if key.items() <= row.items())
    assert float(tested["t_test_p"]) == pytest.approx(stats.ttest_rel(paper, tuned).pvalue)
    assert float(tested["wilcoxon_p"]) == pytest.approx(stats.wilcoxon(paper, tuned).pvalue)
    assert float(tested["cohens_d"]) == pytest.approx(stats.ttest_rel(paper, tuned).statistic / 5**0.5)
    summary = rows(finished / "summary.csv")
    assert [row["variant"] for row in summary] == ["tuned", "paper", "reader non_expert"]
    assert float(summary[0]["strict_dice"]) == pytest.approx(tuned.mean())
    assert not summary[2]["strict_hard_region_error"] and not summary[0]["published_by_the_authors"]
    assert {row["axis"] for row in rows(finished / "disagreement.csv")} == {"angle_deg"}
    page = (finished / "report.html").read_text()
    assert "&lt;b&gt;Paper" in page and "synthetic phantoms" in page and page.count("<figure>") == 6


def test_intervals_and_tests_take_the_patient_as_the_unit():
    scores = np.random.default_rng(1).normal(0.9, 0.03, 30)
    once = by_patient([(str(index), score) for index, score in enumerate(scores)])
    expected = stats.bootstrap([scores], np.mean, method="percentile", random_state=1).confidence_interval
    assert bootstrap_interval(once) == pytest.approx(expected, abs=5e-4)
    thrice = {patient: cases * 3 for patient, cases in once.items()}
    assert bootstrap_interval(thrice) == pytest.approx(bootstrap_interval(once))
    other = {patient: [0.91] for patient in once}
    assert paired_tests(thrice, other) == pytest.approx(paired_tests(once, other))
    assert paired_tests(once, once)["t_test_p"] is None


def test_changed_settings_data_or_tables_are_never_reused_or_replaced(arguments, data, finished, tmp_path):
    output, changed = shutil.copytree(finished, tmp_path / "study"), shutil.copytree(data, tmp_path / "data")
    run = "study", changed, *arguments[2:], "--output", output
    assert "other settings or data" in microseg(*run, "--epochs", 1, status=1)
    shutil.copy(changed / "test/non_expert/phantom_04.nii.gz", changed / "test/masks")
    microseg(*run)
    assert rows(output / "runs.csv") == rows(finished / "runs.csv")
    assert rows(output / "summary.csv")[0]["strict_dice"] != rows(finished / "summary.csv")[0]["strict_dice"]
    shutil.copy(changed / "train/non_expert/phantom_01.nii.gz", changed / "train/masks")
    assert "other settings or data" in microseg(*run, status=1)
    (output / "summary.csv").write_text("my notes")
    assert "was edited" in microseg(*run, "--overwrite", status=1)


def test_the_public_layout_gets_the_papers_figures_and_sampling(tmp_path):
    for number, part in enumerate(["train", "test", "test"]):
        phantom, folder = make_phantom(number, 4, (60, 86)), tmp_path / "public" / part
        save_nifti(folder / f"micro_ultrasound_scans/microUS_{part}_0{number}.nii.gz", phantom.scan.frames)
        save_nifti(folder / f"expert_annotations/expert_annotation_{part}_0{number}.nii.gz", phantom.truth)
        save_nifti(folder / f"clinician_annotations/clinician_{part}_0{number}.nii.gz", phantom.second_reader)
        for name, pixels in (("images", phantom.scan.frames[2]), ("masks", 255 * phantom.truth[2])):
            (tmp_path / "CCH-TRUSPS" / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "CCH-TRUSPS" / name / f"{number}.png")
    plan = read_plan("papers", ["transunet", "hefflpnet-no-upfa"]).model_dump(mode="json")
    for variant in plan["variants"].values():
        variant["settings"] |= {f"network_def#{key}": value for key, value in SMALL.items()}
    options = "--seeds", 1, "--epochs", 1, "--pretrained", "none", "--external", tmp_path / "CCH-TRUSPS"
    file = write_plan(tmp_path / "plan.yaml", **plan)
    microseg("study", tmp_path / "public", "--plan", file, "--output", tmp_path / "out", *options)
    summary = {(row["set"], row["variant"]): row for row in rows(tmp_path / "out" / "summary.csv")}
    quoted = {key: row["published_by_the_authors"] for key, row in summary.items()}
    assert quoted["test", "transunet"] == "Jiang et al.: 0.932 / 2.12 mm; Huang et al.: 0.923 / 2.29 mm"
    assert quoted["external", "hefflpnet-no-upfa"] == "Huang et al.: 0.914 / 3.67 mm"
    assert quoted["test", "reader clinician_annotations"] == "Jiang et al.: 0.922 / 3.00 mm"
    assert summary["test", "transunet"]["exact_paper"] == "True" and summary["external", "transunet"]["cases"] == "3"
    assert {row["axis"] for row in rows(tmp_path / "out" / "disagreement.csv")} == {"percent_of_sweep"}


def test_a_replaced_model_is_not_taken_for_the_run_and_new_spacing_only_rescores(arguments, finished, model, tmp_path):
    output = shutil.copytree(finished, tmp_path / "study")
    assert "Epoch" not in microseg(*arguments, "--output", output, "--spacing", 0.1)
    assert rows(output / "summary.csv")[0]["strict_hd95_mm"] != rows(finished / "summary.csv")[0]["strict_hd95_mm"]
    weights = shutil.copy(model / "models/model.pt", output / "runs/tuned/seed-1234/model/models/model.pt")
    assert "other settings or data" in microseg(*arguments, "--output", output, status=1)
    microseg(*arguments, "--output", output, "--overwrite", "--batch-size", 2, "--label", "absent", status=1)
    assert weights.is_file()


@pytest.mark.parametrize(
    ("variant", "options", "cause"),
    [
        ({"inference": {"ttaa": True}}, [], "no setting named ttaa"),
        ({"settings": {"network_def#widht": 8}}, [], "widht"),
        ({}, ["--pretrained", "weights.npz"], "no variant takes"),
    ],
)
def test_a_mistake_in_a_plan_is_found_before_any_training(variant, options, cause, data, tmp_path):
    plan = write_plan(tmp_path / "plan.yaml", {"good": QUICK, "bad": QUICK | variant})
    assert cause in microseg("study", data, "--plan", plan, "--output", tmp_path / "out", *options, status=1)
    assert not (tmp_path / "out").exists()


def test_a_datalists_patients_are_checked_and_never_named(data, learned, tmp_path):
    def entry(part, number, patient):
        paths = {key: data / part / folder / f"phantom_0{number}.nii.gz" for key, folder in FOLDERS.items()}
        (tmp_path / patient).mkdir(exist_ok=True)
        paths["non_expert"] = shutil.copy(paths["non_expert"], tmp_path / patient)
        return {key: str(path) for key, path in paths.items()} | {"patient": patient}

    test = [entry("test", 3, "SMITH1"), entry("test", 4, "Jones2"), entry("test", 5, "Jones2")]
    del test[1]["non_expert"]
    datalist = write_json(tmp_path / "list.json", {"training": [entry("train", 0, "Smith1")], "test": test})
    assert "1 patients of the test part" in microseg("check", datalist)
    plan = write_plan(tmp_path / "p.yaml", {"a": learned})
    microseg("study", datalist, "--seeds", 1, "--plan", plan, "--output", tmp_path / "s")
    texts = "".join(path.read_text().lower() for path in (tmp_path / "s").rglob("*.csv"))
    page = (tmp_path / "s" / "report.html").read_text()
    assert "smith1" not in texts and "jones2" not in texts and "Jones2" not in page
    assert "also in the training part" in page and "2 of the cases" in page
    scores = {
        (row["variant"], row["case"][-1]): float(row["strict_dice"]) for row in rows(tmp_path / "s" / "cases.csv")
    }
    (tested,) = (row for row in rows(tmp_path / "s" / "comparisons.csv") if row["metric"] == "strict_dice")
    assert float(tested["difference"]) == pytest.approx(np.mean([scores["reader 1", n] - scores["a", n] for n in "35"]))


def test_a_holdout_leaves_the_test_part_unread(data, tmp_path):
    (shutil.copytree(data, tmp_path / "data") / "test/images/phantom_05.nii.gz").write_bytes(b"damaged")
    run = "study", tmp_path / "data", "--seeds", 1, "--plan", write_plan(tmp_path / "plan.yaml", {"a": QUICK})
    assert "phantom_05" in microseg(*run, "--output", tmp_path / "a", status=1)
    assert not (tmp_path / "a" / "runs").exists()
    microseg(*run, "--output", tmp_path / "b", "--holdout", 0.3)
    (case,) = (row for row in rows(tmp_path / "b" / "cases.csv") if row["variant"] == "a")
    assert case["case"] < "phantom_03" and case["seen_in_training"] == "False"


@pytest.mark.parity
def test_every_variant_of_the_papers_plan_builds():
    for variant in read_plan("papers").variants.values():
        network = parse_config(variant.files, variant.settings).get_parsed_content("network_def")
        assert sum(weight.numel() for weight in network.parameters()) > 5e6


@pytest.mark.parametrize(
    ("name", "size"),
    [("unet", {"features": [4] * 6}), ("unet-plus-plus", {"features": [4] * 6}), ("swin-unetr", {"feature_size": 12})],
)
def test_the_baselines_train_and_segment_in_every_runtime(name, size, tiny_data, tmp_path):
    overlays, narrow = read_plan("papers").variants[name].overlays, {f"network_def#{k}": v for k, v in size.items()}
    model = train(tiny_data, tmp_path / "m", overlays=overlays, epochs=1, **narrow)
    exact, exported = (
        Segmenter(model, precision="fp32", runtime=each).segment(noise()) for each in ("torch", "openvino")
    )
    assert np.allclose(exact.logits, exported.logits, atol=0.01)


@pytest.mark.parity
def test_the_published_networks_sizes():
    cost = network_cost(MicroSegNet().eval(), 224)
    assert cost["parameters"] == 105_279_956 and cost["multiply_adds"] == pytest.approx(29.2e9, rel=0.005)
    assert network_cost(HEFFLPNet().eval(), 224)["parameters"] == 106_725_197
