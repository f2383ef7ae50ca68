"""Run what is still to do, and write the tables."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from monai.bundle import ConfigParser

from microseg_monai.components.distributed import is_launched
from microseg_monai.components.monitoring import read_progress
from microseg_monai.components.pipeline import inference_config, open_pipeline
from microseg_monai.components.scoring import ModelPredictions
from microseg_monai.core.errors import InputError, raise_if_any
from microseg_monai.core.files import PathLike, short_hash, write_json
from microseg_monai.io.options import GeometryOptions
from microseg_monai.networks.cost import network_cost
from microseg_monai.reports.scores import ScoredCase
from microseg_monai.reports.study_folder import refuse_foreign_study, write_study
from microseg_monai.reports.study_tables import Entrant, StudyTables
from microseg_monai.scoring import Scoring
from microseg_monai.workflows.recipes import train_config, train_unless_done
from microseg_monai.workflows.study.material import Material, TestSet, gather
from microseg_monai.workflows.study.plan import Plan, Variant, read_plan
from microseg_monai.workflows.study.readers import ReaderMasks, cases_by_reader, disagreement

logger = logging.getLogger(__name__)

FIRST_SEED = 1234
_REPORTED = ("epochs", "batch_size", "precision", "pretrained")


@dataclass(frozen=True)
class _Run:
    name: str
    variant: Variant
    seed: int
    folder: Path


def study(
    data: PathLike,
    output: PathLike,
    plan: PathLike = "papers",
    variants: Sequence[str] = (),
    seeds: int = 3,
    external: PathLike | None = None,
    holdout: float | None = None,
    **settings: Any,
) -> Path:
    """What `microseg study` does. Returns the report's path.

    Several processes may run the same study at once, and then share its runs.

    Args:
        plan: a file, or `papers`.
        variants: those of the plan to run; by default all.
        external: another dataset, all of which is scored too.
        holdout: score this share of the training patients, and leave the test part unread.
        settings: ids of `train.yaml`, for every variant.
    """
    if is_launched():
        raise InputError("A study does not run under torchrun. Start it once per GPU, with the same --output.")
    folder, chosen = Path(output), read_plan(plan, variants)
    refuse_foreign_study(folder)
    runs = [
        _Run(name, variant, seed, folder / "runs" / name / f"seed-{seed}")
        for seed in range(FIRST_SEED, FIRST_SEED + seeds)
        for name, variant in chosen.variants.items()
    ]
    given = {key: value for key, value in settings.items() if value is not None}
    runner = _Runner(gather(data, folder, external, holdout, GeometryOptions(**given.get("geometry", {}))), given)
    runner.check(runs)
    records: dict[Path, list[dict[str, Any]]] = {}
    for patience in (0, -1):  # first what no other process holds, then wait for the rest
        for run in (run for run in runs if run.folder not in records):
            run.folder.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(run.folder / ".lock", timeout=patience):
                logger.info("%s, seed %d (%d of %d)", run.variant.title, run.seed, len(records) + 1, len(runs))
                records[run.folder] = runner.complete(run)
    tables = [runner.tables(index, chosen, runs, records) for index in range(len(runner.material.tests))]
    return write_study(folder, tables, {key: Path(str(given[key])).name for key in _REPORTED if key in given})


class _Runner:
    def __init__(self, material: Material, settings: Mapping[str, Any]) -> None:
        self.material, self.settings = material, dict(settings)
        self.pretrained = self.settings.pop("pretrained", None)
        # Geometry options describe the main dataset. An external one brings its own.
        self.scorings = [
            Scoring(settings.get("geometry"), settings.get("label"), pictures=True),
            Scoring({"profile": False}, pictures=True),
        ]

    def check(self, runs: Sequence[_Run]) -> None:
        """Now, and not after days of training."""
        encoders = set()
        for name, run in {run.name: run for run in runs}.items():
            parser = self._config(run)
            own = train_config(run.variant.files, ".", ".", run.variant.settings)
            if own["geometry"] or own["label"] is not None:
                raise InputError(f"The variant {name} sets geometry or label; give those as options, to score alike")
            encoders.add(Path(str(parser["pretrained"])))
            inference_config(run.folder, **run.variant.inference)
            try:
                parser.get_parsed_content("network_def")
            except RuntimeError as error:
                raise InputError(f"The variant {name} cannot be built: {error.__cause__ or error}") from error
        if self.pretrained and Path(self.pretrained) not in encoders:
            raise InputError(f"--pretrained {self.pretrained}: no variant takes weights of this format")
        for test, scoring in zip(self.material.tests, self.scorings, strict=False):
            raise_if_any(scoring.problems(test.cases), f"{test.path} cannot be scored")

    def _config(self, run: _Run) -> ConfigParser:
        settings = run.variant.settings | self.settings | {"seed": run.seed}
        parser = train_config(run.variant.files, self.material.training, run.folder / "model", settings)
        # One file cannot serve every encoder, so it replaces only weights of its own format.
        given, own = str(self.pretrained), str(parser["pretrained"])
        if self.pretrained and (given.lower() == "none" or Path(given).suffix == Path(own).suffix != ""):
            parser["pretrained"] = given if "://" in given else Path(given)
        return parser

    def complete(self, run: _Run) -> list[dict[str, Any]]:
        parser = self._config(run)
        train_unless_done(parser, self.material.training_digest)
        as_published = parser["recipe"] == "paper" and self.material.tests[0].is_published
        settings = {"precision": "fp32", "exact_paper": as_published, "device": self.settings.get("device")}
        predictions = ModelPredictions(open_pipeline(run.folder / "model", **settings | run.variant.inference))
        sets = zip(self.material.tests, self.scorings, strict=False)
        return [_score(run, test, scoring, predictions) for test, scoring in sets]

    def tables(
        self, index: int, plan: Plan, runs: Sequence[_Run], records: Mapping[Path, list[dict[str, Any]]]
    ) -> StudyTables:
        test, scoring, entrants = self.material.tests[index], self.scorings[index], []
        for name, variant in plan.variants.items():
            published = variant.published_external if index else variant.published
            own = [records[run.folder][index] for run in runs if run.name == name]
            entrants.append(
                Entrant(name, variant.title, own, published if test.is_published else {}, range(len(test.cases)))
            )
        curves = []
        for reader, cases in cases_by_reader(test.cases).items():
            scored = scoring.cases(list(cases.values()), ReaderMasks(scoring.label), test.path)
            figures = [table for word, table in plan.published_readers.items() if word in reader.lower()]
            published = figures[0] if figures and test.is_published and not index else {}
            title = "Reader: " + reader.removesuffix("_annotations").replace("_", " ")
            record = _record(scored)
            for row in record["cases"]:
                row["strict_hard_region_error"] = None  # their own mistakes are what defines that region
            entrants.append(Entrant(f"reader {reader}", title, [record], published, list(cases)))
            curves += [{"reader": reader, **row} for row in disagreement(scored)]
        return StudyTables(test.name, test.title, entrants, str(plan.reference), curves, test.notices)


def _score(run: _Run, test: TestSet, scoring: Scoring, predictions: ModelPredictions) -> dict[str, Any]:
    """From an earlier record, if it is of these weights, settings and cases."""
    pipeline, path = predictions.pipeline, run.folder / f"{test.name}.json"
    run_id = short_hash(repr((pipeline.identity, test.digest, scoring.identity)), 32)
    if path.is_file() and (record := json.loads(path.read_bytes()))["run_id"] == run_id:
        return record
    scored = scoring.cases(test.cases, predictions, test.path)
    summary = scoring.report(run.folder / test.name, scored, predictions.describe() | {"part": test.part})
    model, progress = pipeline.model, read_progress(run.folder / "model" / "logs")
    record = _record(scored) | network_cost(model.network, model.description.sampling.window)
    record |= {"run_id": run_id, "seed": run.seed, "epochs": model.description.training["epochs"]}
    record |= {"training_seconds": sum(progress.get("epoch_seconds", [])), "notices": summary["notices"]}
    record |= {"exact_paper": summary["exact_paper"], "weights_sha256": model.summary["weights_sha256"]}
    write_json(path, record)
    return record


def _record(scored: Sequence[ScoredCase]) -> dict[str, Any]:
    ranked = sorted(
        (case for case in scored if case.scores.strict["dice"] is not None), key=lambda case: case.scores.strict["dice"]
    )
    ends = {"Best": ranked[-1], "Worst": ranked[0]} if ranked else {}
    pictures = [
        {"title": title, "case": case.name, "dice": case.scores.strict["dice"], **(case.picture or {})}
        for title, case in ends.items()
    ]
    return {"cases": [case.row() for case in scored], "pictures": pictures}
