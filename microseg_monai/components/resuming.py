"""Pick training up after a kill, with the same result as an unbroken run."""

import logging
import time

import torch
from ignite.engine import Engine, Events
from torch import nn
from torch.optim import Optimizer

from microseg_monai.components.bundle_output import BundleOutput
from microseg_monai.components.distributed import is_first_rank, rank_and_count
from microseg_monai.components.frames import FrameStore
from microseg_monai.core.errors import OutputError, reading
from microseg_monai.core.files import remove_partials, short_hash
from microseg_monai.networks.digest import tensors_digest
from microseg_monai.weights.state import save_tensors

logger = logging.getLogger(__name__)


class Resume:
    """Saves at the end of an epoch, at most once in `min_seconds`. Attach it before other handlers."""

    def __init__(
        self,
        output: BundleOutput,
        network: nn.Module,
        optimizer: Optimizer,
        frames: FrameStore,
        seed: int,
        min_seconds: float = 30,
    ) -> None:
        self.output, self.network, self.optimizer = output, network, optimizer
        self.seed, self.min_seconds = seed, min_seconds
        first_weights = tensors_digest(network.state_dict().values())
        self.run_id = short_hash(repr((output.recipe, first_weights, frames.digest(), rank_and_count()[1])))
        self.saved_at = time.monotonic()

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._restore)
        engine.add_event_handler(Events.ITERATION_STARTED, self._seed_step)

    def _seed_step(self, engine: Engine) -> None:
        # Dropout and augmentation then depend on the step alone, not on where the run began.
        torch.manual_seed(int(short_hash(f"{self.seed}:{engine.state.iteration}:{rank_and_count()[0]}"), 16))

    def _restore(self, engine: Engine) -> None:
        # Added late so that it runs last: an epoch whose loss turned NaN must not be saved.
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)
        path = self.output.resume_file
        if is_first_rank():
            remove_partials(path.parent)
        if not path.is_file():
            return
        with reading(path, "an interrupted run (delete it to start again)"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["run_id"] == self.run_id:
            self.network.load_state_dict(saved["network"])
            self.optimizer.load_state_dict(saved["optimizer"])
            engine.state.epoch, engine.state.iteration = saved["epoch"], saved["iteration"]
            logger.info("Resuming after epoch %d", saved["epoch"])
        elif not self.output.overwrite:
            raise OutputError(
                f"{self.output.folder}: holds an interrupted run with other settings or data. "
                "Repeat its command to resume it, or add --overwrite to start again."
            )

    def _save(self, engine: Engine) -> None:
        state = engine.state
        if state.epoch == state.max_epochs or time.monotonic() - self.saved_at < self.min_seconds:
            return
        if is_first_rank():
            position = {"run_id": self.run_id, "epoch": state.epoch, "iteration": state.iteration}
            weights = {"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict()}
            save_tensors(self.output.resume_file, position | weights)
        self.saved_at = time.monotonic()
