"""Training: a bundle's train config, with overlays for the network and the recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from microseg_monai.bundle_files import parse_config, shipped_configs
from microseg_monai.core.errors import InputError, unwrapped
from microseg_monai.core.files import PathLike


def train(
    data: PathLike,
    output: PathLike,
    network: str = "microsegnet",
    recipe: str | None = None,
    overlays: Sequence[PathLike] = (),
    **settings: Any,
) -> Path:
    """Write a trained bundle to `output`, resuming a run that was interrupted there.

    Args:
        network: `microsegnet`, `hefflpnet` or `lite`.
        recipe: `paper`, the default for the published networks, or `tuned`, the default for `lite`.
        overlays: further config files, merged last.
        settings: any id of `train.yaml`, such as `epochs`, `batch_size` or `pretrained`.
    """
    configs = shipped_configs(network)
    recipe = recipe or ("tuned" if network == "lite" else "paper")
    if recipe not in ("paper", "tuned"):
        raise InputError(f"--recipe {recipe}: expected paper or tuned")
    names = ["train", *["tuned"] * (recipe == "tuned"), *["lite"] * (network == "lite")]
    files = [*(configs / f"{name}.yaml" for name in names), *map(Path, overlays)]
    parser = parse_config(files, settings | {"dataset_dir": Path(data), "bundle_root": Path(output)})
    with unwrapped():
        for stage in ("initialize", "training", "finalize"):
            parser.get_parsed_content(stage)
    return Path(output)
