"""Train one fold, and predict with it, in the forms that Auto3DSeg expects."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from monai.data import MetaTensor
from monai.utils import ImageMetaKey, MetaKeys, ensure_tuple

from microseg_monai.components.axes import to_host
from microseg_monai.components.distributed import joined_ranks
from microseg_monai.components.loading import scan_meta
from microseg_monai.components.pipeline import open_pipeline
from microseg_monai.components.scoring import ModelPredictions
from microseg_monai.core.files import write_text
from microseg_monai.datasets.cases import digest_of
from microseg_monai.datasets.layouts import open_dataset
from microseg_monai.resizing import bilinear
from microseg_monai.runtimes.hardware import pick_device
from microseg_monai.scoring import Scoring
from microseg_monai.workflows.recipes import recipe_files, train_config, train_unless_done

_GEOMETRY_FILE = "geometry_options.json"  # Auto3DSeg gives training's parameters to training alone
_OUR_NAMES = {
    "num_epochs": "epochs",
    "num_images_per_batch": "batch_size",
    "num_epochs_per_validation": "validation_interval",
}


def _hyper_parameters(config_file: str | Sequence[str]) -> dict[str, Any]:
    return yaml.safe_load(Path(ensure_tuple(config_file)[0]).read_bytes())


def run(config_file: str | Sequence[str], **overrides: Any) -> None:
    """`overrides` are ids of `train.yaml`, or `recipe`. The fold's score is its strict Dice at native size."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("microseg_monai").setLevel(logging.INFO)
    settings = _hyper_parameters(config_file)
    settings |= settings.pop("settings") | {_OUR_NAMES.get(key, key): value for key, value in overrides.items()}
    model, files = Path(settings.pop("ckpt_path")), recipe_files(settings.pop("network"), settings.pop("recipe"))
    data = model.with_name("datalist.json")
    parser = train_config(files, data, model, settings)
    with joined_ranks(pick_device(parser.get_parsed_content("device"))) as ranks:
        train_unless_done(parser, digest_of(open_dataset(data).train))
        scoring, predictions = (
            Scoring(parser["geometry"], parser["label"], ranks),
            ModelPredictions(open_pipeline(model)),
        )
        scored = scoring.cases(parser.get_parsed_content("split").validation, predictions, data)
        summary = scoring.report(model.with_name("scores"), scored, predictions.describe() | {"part": "held-out"})
        if ranks.is_first:
            write_text(model.with_name(_GEOMETRY_FILE), json.dumps(parser["geometry"], default=str))
            write_text(
                model / "progress.yaml", yaml.safe_dump([{"best_avg_dice_score": summary["strict"]["dice"] or 0.0}])
            )


class InferClass:
    def __init__(self, config_file: str | Sequence[str], **ignored: Any) -> None:
        model = Path(_hyper_parameters(config_file)["ckpt_path"])
        geometry = json.loads(model.with_name(_GEOMETRY_FILE).read_bytes())
        self.pipeline = open_pipeline(model, cleanup=False, geometry=geometry)

    def infer(self, entry: Mapping[str, Any]) -> MetaTensor:
        """Background and gland on the file's grid, in float16 because the ensemble holds every fold's at once."""
        (path,) = ensure_tuple(entry["image"])
        result = self.pipeline(path)
        scan = result.scan
        probabilities = torch.empty((2, *scan.frames.shape), dtype=torch.float16)
        for index, logits in enumerate(scan.in_file_order(result.logits)):
            gland = bilinear(torch.from_numpy(logits.astype("float32"))[None, None], scan.frames.shape[1:]).sigmoid()[
                0, 0
            ]
            probabilities[0, index], probabilities[1, index] = 1 - gland, gland
        meta: dict[str, Any] = scan_meta(scan) | {ImageMetaKey.FILENAME_OR_OBJ: str(path)}
        return MetaTensor(to_host(probabilities), meta.pop(MetaKeys.AFFINE), meta)
