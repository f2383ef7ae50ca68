"""From a scan to its result: the one path that the bundle, the command line and Python all take."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser

from microseg_monai.bundle_files import parse_config, running_config, shipped_configs
from microseg_monai.components.axes import to_frames, to_host
from microseg_monai.components.inferer import SweepInferer
from microseg_monai.components.loading import SCAN_KEY
from microseg_monai.components.mask_cleanup import CLEANUP_KEY
from microseg_monai.core.errors import unwrapped
from microseg_monai.core.files import PathLike, short_hash
from microseg_monai.core.version import __version__
from microseg_monai.io.scans import ScanLike
from microseg_monai.results import Result
from microseg_monai.weights.model import Model

# Places, and what enters a result through the scan, the weights' hash or the inferer's settings.
_NOT_IN_A_RESULT = (
    "dataset_dir",
    "output_dir",
    "overwrite",
    "bundle_root",
    "checkpoint",
    "geometry",
    "psa",
    "device",
    "_meta_",
)


class Pipeline:
    def __init__(self, model: Model, preprocessing: Callable, inferer: SweepInferer, postprocessing: Callable) -> None:
        self.model, self.inferer = model, inferer
        self.preprocessing, self.postprocessing = preprocessing, postprocessing
        self._config = {key: value for key, value in running_config().items() if key not in _NOT_IN_A_RESULT}

    @cached_property
    def identity(self) -> str:
        """Changes with anything but the scan that could change a result."""
        inferer = self.inferer
        parts = __version__, self.model.summary, self._config, inferer.settings, inferer.calibration.identity
        return short_hash(json.dumps(parts, sort_keys=True, default=str), 32)

    def __call__(self, scan: ScanLike, psa: float | None = None, live: bool = False) -> Result:
        return self.finish(self.prepare(scan), psa, live)

    def prepare(self, scan: ScanLike) -> dict[str, Any]:
        """Reads the scan with this pipeline's geometry options, and leaves it under `SCAN_KEY`."""
        with unwrapped():
            return self.preprocessing({"image": scan})

    def finish(self, data: dict[str, Any], psa: float | None = None, live: bool = False) -> Result:
        """Takes the image out of `data`, which is what `prepare` gave."""
        sweep, image = data[SCAN_KEY], data.pop("image")
        if not live:
            sweep.refuse_if_blank(sweep.name)
        with unwrapped():
            predicted = self.inferer.predict(to_frames(image), self.model.network, sweep.geometry.positions, live)
            data = self.postprocessing(data | {"pred": to_host(predicted.mask)})
        mask, logits = to_frames(data["pred"]).contiguous().numpy(), sweep.probe_down(predicted.logits)
        return Result(sweep, mask, logits, self.model.summary, predicted.settings, data.get(CLEANUP_KEY), psa)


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
