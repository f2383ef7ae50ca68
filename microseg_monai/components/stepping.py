"""What one training step needs: the network at its start, its batch and its forward pass."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from monai.engines import PrepareBatch
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from microseg_monai.core.errors import WeightsError
from microseg_monai.core.files import PathLike
from microseg_monai.runtimes.graphs import graphed
from microseg_monai.runtimes.hardware import pick_precision
from microseg_monai.weights.model import load_model
from microseg_monai.weights.pretrained import load_pretrained
from microseg_monai.weights.state import load_strictly


def refuse_ensemble(model: PathLike, network_name: str) -> None:
    if network_name == "Ensemble":
        raise WeightsError(f"{model}: is an ensemble, which cannot be trained further; give one of its members")


class StartingPoint:
    """Puts the first weights into `network`, and the network on `device`.

    Args:
        pretrained: the encoder's ImageNet weights, as a path, URL or `hf://` address. `none` is from scratch.
        finetune: a trained model to go on from instead.
    """

    def __init__(
        self,
        network: nn.Module,
        device: torch.device | str,
        pretrained: PathLike | None = None,
        finetune: PathLike | None = None,
    ) -> None:
        self.origin, self.trained_on_phantoms, self.training_scans = "scratch", False, []
        if finetune:
            earlier = load_model(finetune)
            theirs, ours = type(earlier.network).__name__, type(network).__name__
            refuse_ensemble(finetune, theirs)
            if theirs != ours:
                raise WeightsError(f"{finetune}: is a {theirs}, so a {ours} cannot go on from it; check --network")
            load_strictly(network, earlier.network.state_dict(), finetune)
            self.origin = f"a trained model, SHA-256 {earlier.summary['weights_sha256']}"
            self.trained_on_phantoms = earlier.description.trained_on_phantoms
            self.training_scans = earlier.description.training_scans
        elif pretrained and str(pretrained).lower() != "none":
            if not isinstance(encoder := getattr(network, "encoder", None), nn.Module):
                raise WeightsError(f"{type(network).__name__} takes no pretrained weights; use --pretrained none")
            load_pretrained(encoder, pretrained)
            self.origin = Path(pretrained).name
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class PrepareTargets(PrepareBatch):
    """Moves a batch to the device, and only then augments it and derives the loss's targets."""

    def __init__(self, transform: Callable | None = None) -> None:
        self.transform = transform

    def __call__(
        self, batchdata: Mapping[str, Tensor], device: Any = None, non_blocking: bool = False, **kwargs: Any
    ) -> tuple[Tensor, Any]:
        batch = {key: tensor.to(device, non_blocking=True).float() for key, tensor in batchdata.items()}
        if self.transform is None:
            return batch["image"], batch["label"]
        targets = self.transform(batch)
        return targets.pop("image"), targets


class MixedPrecisionInferer(Inferer):
    """A forward pass in bf16 where the device has it. MONAI's own `amp` covers only CUDA.

    Args:
        cuda_graphs: on a single GPU, replay the forward and backward passes as graphs.
    """

    def __init__(self, precision: str = "auto", cuda_graphs: bool = False) -> None:
        self.precision, self.cuda_graphs = precision, cuda_graphs
        self._graphs: dict[torch.Size, Callable] = {}

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = pick_precision(self.precision, inputs.device) == "bf16"
        inputs = inputs.to(memory_format=torch.channels_last)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled, cache_enabled=False):
            if not (self.cuda_graphs and inputs.is_cuda) or isinstance(network, DistributedDataParallel):
                return network(inputs)
            if inputs.shape not in self._graphs:
                self._graphs[inputs.shape] = graphed(network, inputs)
            return self._graphs[inputs.shape](inputs)
