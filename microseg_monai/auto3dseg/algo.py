"""Fill a template in for one fold."""

import shlex
import sys
from pathlib import Path
from typing import Any

import yaml
from monai.apps.auto3dseg import BundleAlgo

from microseg_monai.core.files import write_json, write_text
from microseg_monai.datasets.datalists import read_datalist


class MicrosegAlgo(BundleAlgo):
    """The recipes do not depend on the data's statistics: every frame is resized alike."""

    def fill_template_config(self, data_stats_filename: str, algo_path: str, **kwargs: Any) -> dict:
        folder, source = Path(algo_path).resolve(), yaml.safe_load(Path(self.data_list_file).read_bytes())
        cases = read_datalist(Path(source["datalist"]), Path(source["dataroot"]).resolve())["train"]
        write_json(folder / "datalist.json", {"training": cases})
        path = folder / "configs" / "hyper_parameters.yaml"
        filled = {"fold": kwargs.get("fold", 0), "ckpt_path": str(folder / "model")}
        write_text(path, yaml.safe_dump(yaml.safe_load(path.read_bytes()) | filled, sort_keys=False))
        return {path.name: filled}

    def _create_cmd(self, train_params: dict | None = None) -> tuple[str, str]:
        # Without a GPU, MONAI counts one, and then refuses to load what it has saved.
        if not self.device_setting["CUDA_VISIBLE_DEVICES"]:
            self.device_setting["n_devices"] = 0
        # The stock command is the first `python` on the PATH, which may be another environment's.
        if not self.device_setting["CMD_PREFIX"]:
            self.device_setting["CMD_PREFIX"] = shlex.quote(sys.executable)
        return super()._create_cmd(train_params)
