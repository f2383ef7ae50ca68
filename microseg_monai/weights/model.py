"""A trained model: its network, the sampling that it expects, and where it came from."""

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import monai.networks.nets
import torch
from torch import Tensor, nn

import microseg_monai.networks
from microseg_monai.core.errors import WeightsError, reading
from microseg_monai.core.files import PathLike, file_sha256
from microseg_monai.core.version import __version__
from microseg_monai.resizing import Sampling
from microseg_monai.weights.authors import authors_network, convert_authors
from microseg_monai.weights.sources import local_file
from microseg_monai.weights.state import State, load_strictly, save_tensors

FORMAT_VERSION = 1
WEIGHTS_IN_BUNDLE = Path("models", "model.pt")
PHANTOM_NOTICE = "This model was trained on synthetic phantoms. Its results say nothing about patients."

# The description rides in torch's own `_metadata`, so the file stays the flat state dict that hosts expect.
_DESCRIPTION_KEY = "microseg_monai"


@dataclass(frozen=True)
class Description:
    """What weights alone cannot say. `network` is the config's `network_def`."""

    network: dict[str, Any]
    sampling: Sampling
    trained_on_phantoms: bool = False
    training: dict[str, Any] = field(default_factory=dict)
    training_scans: list[str] = field(default_factory=list)  # content hashes, to spot them in a test set


@dataclass(frozen=True)
class Model:
    network: nn.Module
    description: Description
    path: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What every result says about its model."""
        on_phantoms = self.description.trained_on_phantoms
        return {
            "network": type(self.network).__name__,
            "weights_sha256": file_sha256(self.path),
            "trained_on_phantoms": on_phantoms,
            "notice": PHANTOM_NOTICE if on_phantoms else None,
        }


def load_network(model: PathLike) -> nn.Module:
    """The network of a trained bundle, a checkpoint (ours or the authors') or `hf://owner/repo/file`."""
    return load_model(model).network


def load_model(source: PathLike) -> Model:
    path = weights_file(source)
    state, description = read_checkpoint(path)
    network = _empty_network(description.network, path)
    load_strictly(network, state, path, assign=True)
    return Model(network.eval(), description, path)


def weights_file(source: PathLike) -> Path:
    if not Path(source).is_dir():
        return local_file(source)
    path = Path(source) / WEIGHTS_IN_BUNDLE
    if not path.is_file():
        raise WeightsError(
            f"{source}: holds no trained weights ({WEIGHTS_IN_BUNDLE.as_posix()}). Give a trained bundle "
            "or a checkpoint. `microseg train` makes one, and resumes a run that was interrupted."
        )
    return path


def save_model(path: Path, network: nn.Module, description: Description) -> None:
    state: Any = OrderedDict((key, value.cpu().contiguous()) for key, value in network.state_dict().items())
    versions = {"format_version": FORMAT_VERSION, "package_version": __version__}
    state._metadata = {_DESCRIPTION_KEY: versions | asdict(description)}
    save_tensors(path, state)


def read_checkpoint(path: Path) -> tuple[State, Description]:
    try:
        with reading(path, "a PyTorch checkpoint", WeightsError):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except WeightsError as error:
        if "weights_only" not in str(error):
            raise
        # torch's own message advises loading the file as code.
        raise WeightsError(f"{path}: is damaged, or holds something other than plain weights") from error
    if not isinstance(content, Mapping) or not all(isinstance(value, Tensor) for value in content.values()):
        raise WeightsError(f"{path}: is not a plain state dict, as the authors' checkpoints and ours are")
    state = {str(key).removeprefix("module."): value for key, value in content.items()}
    if stored := getattr(content, "_metadata", {}).get(_DESCRIPTION_KEY):
        return state, _description(stored, path)
    if name := authors_network(state):
        network = {"_target_": f"microseg_monai.networks.{name}"}
        return convert_authors(state), Description(network, Sampling("nearest"))
    raise WeightsError(
        f"{path}: has neither the keys of the authors' checkpoints nor the description that "
        f"`microseg train` stores with its own (first keys: {', '.join(list(state)[:3])})"
    )


def _description(stored: Mapping[str, Any], path: Path) -> Description:
    with reading(path, "a trained model", WeightsError):
        fields = dict(stored)
        version, writer = fields.pop("format_version"), fields.pop("package_version")
        if version > FORMAT_VERSION:
            raise WeightsError(f"{path}: was written by microseg-monai {writer}; upgrade to open it")
        return Description(sampling=Sampling(**fields.pop("sampling")), **fields)


def _empty_network(definition: Mapping[str, Any], path: Path) -> nn.Module:
    # A checkpoint is data, unlike a config: it may name a known network and nothing else.
    package, _, name = str(definition.get("_target_")).rpartition(".")
    packages = {module.__name__: module for module in (microseg_monai.networks, monai.networks.nets)}
    network_class = getattr(packages.get(package or "monai.networks.nets"), name, None)
    if not (isinstance(network_class, type) and issubclass(network_class, nn.Module)):
        raise WeightsError(f"{path}: names a network outside {' and '.join(packages)}: {package}.{name}")
    arguments = {key: value for key, value in definition.items() if not key.startswith("_")}
    if network_class is microseg_monai.networks.Ensemble:
        arguments["members"] = [_empty_network(member, path) for member in arguments["members"]]
    # Random initialisation of 105 million weights takes longer than loading them. MONAI's own
    # networks may compute buffers that no checkpoint holds, so they are built for real.
    device = "meta" if package == microseg_monai.networks.__name__ else "cpu"
    with reading(path, name, WeightsError), torch.device(device):
        return network_class(**arguments)
