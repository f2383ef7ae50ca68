"""From a scan to its result: the one path that the bundle, the command line and Python all take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.bundle_files import parse_config, shipped_configs
from microseg_monai.components.axes import to_frames
from microseg_monai.components.inferer import SweepInferer
from microseg_monai.components.loading import SCAN_KEY
from microseg_monai.components.mask_cleanup import CLEANUP_KEY
from microseg_monai.core.errors import unwrapped
from microseg_monai.core.files import PathLike
from microseg_monai.io.scans import ScanLike
from microseg_monai.results import Result
from microseg_monai.weights.model import Model


class Pipeline:
    def __init__(self, model: Model, preprocessing: Callable, inferer: SweepInferer, postprocessing: Callable) -> None:
        self.model, self.inferer = model, inferer
        self.preprocessing, self.postprocessing = preprocessing, postprocessing

    def __call__(self, scan: ScanLike, psa: float | None = None, live: bool = False) -> Result:
        with unwrapped():
            data = self.preprocessing({"image": scan})
            data["pred"] = self.inferer(data.pop("image")[None], self.model.network, live=live)[0]
            data = self.postprocessing(data)
        mask = to_frames(data["pred"]).contiguous().numpy()
        return Result(data[SCAN_KEY], mask, self.model.summary, self.inferer.last_run, data.get(CLEANUP_KEY), psa)


def inference_config(model: PathLike, **settings: Any) -> ConfigParser:
    """A trained bundle's own inference config or, for a bare checkpoint, the shipped one."""
    config = Path(model, "configs", "inference.yaml")
    if not config.is_file():
        config = shipped_configs("microsegnet") / "inference.yaml"
    return parse_config([config], settings | {"bundle_root": model, "checkpoint": model})


def open_pipeline(model: PathLike, **settings: Any) -> Pipeline:
    """`settings` are ids of `inference.yaml`."""
    with unwrapped():
        return inference_config(model, **settings).get_parsed_content("pipeline")
