"""The manual's commands and code, run as they are written. Only names, sizes and epochs are replaced."""

import re
import shlex
import shutil
import tomllib

import pytest
import yaml

from microseg_monai import __version__
from microseg_monai.cli import main
from microseg_monai.workflows.study.plan import read_plan
from tests.helpers import PROFILE, ROOT, SMALL, code_block, documented, microseg, write_json

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(text):
    lines = "\n".join(re.findall(r"^```bash\n(.*?)^```", text, re.DOTALL | re.MULTILINE)).replace("\\\n", " ")
    found = re.findall(r"(?:^microseg|-m microseg_monai) (.*)", lines, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    text = page.read_text(encoding="utf-8")
    for name, *arguments in commands(text):
        main.commands[name].make_context(name, arguments)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


def test_the_readmes_commands(tiny_data, sweep, tmp_path, monkeypatch):
    """Less the two that need the authors' files, which test_weights.py and test_parity.py cover."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sweep, "sweep")
    small = write_json(tmp_path / "small.json", {f"network_def#{key}": value for key, value in SMALL.items()})
    extra = {"train": ["--config", small, "--epochs", 1, "--pretrained", "none"]}
    for name, *arguments in commands((ROOT / "README.md").read_text(encoding="utf-8")):
        if name in ("train", "evaluate", "segment") and "MicroSegNet.pth" not in arguments:
            microseg(name, *arguments, *extra.get(name, []))
    assert (tmp_path / "results" / "index.html").is_file() and (tmp_path / "scores" / "summary.json").is_file()


def test_the_python_example(model, sweep, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    shutil.make_archive(tmp_path / "sweep", "zip", shutil.copytree(sweep, tmp_path / "sweeps"))
    (tmp_path / "site.yaml").write_text(yaml.safe_dump(PROFILE))
    documented("docs/segmenting.md", "from microseg_monai import", tmp_path)
    assert list(tmp_path.glob("results/*/report.html"))


def test_the_bundle_commands(tiny_data, tmp_path):
    small = " ".join(shlex.quote(f"--network_def#{key}={value}") for key, value in SMALL.items())
    quick = {
        "run training": f"run training --epochs 1 --pretrained none {small}",
        "C=bundles": f"C={shlex.quote(str(ROOT))}/bundles",
    }
    documented("docs/bundles.md", "evaluate.yaml", tmp_path, DATA="data", SCANS="data/images", **quick)
    assert (tmp_path / "scores" / "summary.json").is_file() and len(list(tmp_path.glob("results/*/mask.nii.gz"))) == 3


def test_the_example_plan(tmp_path):
    (tmp_path / "plan.yaml").write_text(code_block("docs/studies.md", "variants:")[1])
    assert list(read_plan(tmp_path / "plan.yaml").variants) == ["plain", "guided"]


def test_the_packaging_and_citation_files_are_in_step():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["deploy"]
    assert (ROOT / "deploy" / "requirements.txt").read_text().splitlines() == needed
    citation, app = (yaml.safe_load((ROOT / name).read_text()) for name in ("CITATION.cff", "deploy/app.yaml"))
    assert citation["version"] == app["application"]["version"] == __version__
