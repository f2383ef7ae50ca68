"""Progress on the terminal and in TensorBoard, and a stop when the loss is no longer a number."""

import json
import logging
import math
import time
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.engines import Evaluator
from torch.optim import Optimizer
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from microseg_monai.components.distributed import is_first_rank
from microseg_monai.components.schedule import total_steps
from microseg_monai.core.errors import MicrosegError
from microseg_monai.core.files import PathLike, write_json

logger = logging.getLogger(__name__)

_STEPS_BETWEEN_READS = 10  # reading a loss makes the CPU wait for the GPU
_PROGRESS_FILE = "progress.json"


def read_progress(log_dir: Path) -> dict[str, Any]:
    """`epoch`, `epochs` and `epoch_seconds` of the run that logs there, or nothing before its first epoch ends."""
    path = log_dir / _PROGRESS_FILE
    return json.loads(path.read_bytes()) if path.is_file() else {}


class Monitor:
    """Runs `validator`, if it has data, after every `interval`-th epoch and the last."""

    def __init__(self, log_dir: PathLike, optimizer: Optimizer, validator: Evaluator, interval: int = 1) -> None:
        self.log_dir, self.optimizer, self.validator, self.interval = Path(log_dir), optimizer, validator, interval
        self.unread: list[torch.Tensor] = []
        self.losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)
        engine.add_event_handler(Events.COMPLETED, self._close)

    def _start(self, engine: Engine) -> None:
        done, first = engine.state.iteration, is_first_rank()
        self.seconds = read_progress(self.log_dir).get("epoch_seconds", [])[: engine.state.epoch]
        self.epoch_began = time.monotonic()
        self.writer = SummaryWriter(str(self.log_dir), purge_step=done + 1) if first else None
        self.bar = tqdm(desc="Training", total=total_steps(engine), initial=done, disable=None if first else True)

    def _step(self, engine: Engine) -> None:
        self.unread.append(engine.state.output["loss"].detach().clone())  # type: ignore[index]
        self.bar.update()
        if len(self.unread) == _STEPS_BETWEEN_READS:
            self._read_losses(engine)

    def _read_losses(self, engine: Engine) -> None:
        if not self.unread:
            return
        losses, self.unread = torch.stack(self.unread).tolist(), []
        self.losses += losses
        loss = sum(losses) / len(losses)
        if not math.isfinite(loss):
            self._close()
            raise MicrosegError(
                f"{self.log_dir.parent}: the loss became {loss} in epoch {engine.state.epoch}, so no model was "
                "written. Lower --learning-rate, or try --precision fp32."
            )
        self.bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
        self._plot(engine, {"train_loss": loss, "learning_rate": self.optimizer.param_groups[0]["lr"]})

    def _end_epoch(self, engine: Engine) -> None:
        self._read_losses(engine)
        state = engine.state
        state.metrics = {"epoch_loss": sum(self.losses) / len(self.losses)}
        self.losses = []
        due = state.epoch % self.interval == 0 or state.epoch == state.max_epochs
        if due and self.validator.state.epoch_length:
            self.validator.run(state.epoch)
            state.metrics |= self.validator.state.metrics
        self._plot(engine, state.metrics)
        self.seconds.append(time.monotonic() - self.epoch_began)
        self.epoch_began = time.monotonic()
        if is_first_rank():
            progress = {"epoch": state.epoch, "epochs": state.max_epochs, "epoch_seconds": self.seconds}
            write_json(self.log_dir / _PROGRESS_FILE, progress)
            figures = ", ".join(f"{name} {value:.4f}" for name, value in state.metrics.items())
            with logging_redirect_tqdm():
                logger.info("Epoch %d/%d: %s", state.epoch, state.max_epochs, figures)

    def _plot(self, engine: Engine, figures: dict[str, float]) -> None:
        for name, value in figures.items() if self.writer else ():
            self.writer.add_scalar(name, value, engine.state.iteration)  # type: ignore[union-attr]

    def _close(self) -> None:
        self.bar.close()
        if self.writer:
            self.writer.close()
