"""The learning rate at each step."""

from ignite.engine import Engine, Events
from torch.optim import Optimizer


class RateSchedule:
    """rate × (1 − step/steps)^power, after a linear warm-up over a share of the steps.

    It keeps no state, so it is right after a resume and after a host changes the number of epochs.
    """

    def __init__(self, optimizer: Optimizer, power: float = 0.9, warmup: float = 0.0) -> None:
        self.optimizer, self.power, self.warmup = optimizer, power, warmup
        self.rates = [group["lr"] for group in optimizer.param_groups]

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_STARTED, self)

    def __call__(self, engine: Engine) -> None:
        step, steps = engine.state.iteration - 1, total_steps(engine)
        factor = (1 - step / steps) ** self.power * min((step + 1) / max(self.warmup * steps, 1), 1)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor


def total_steps(engine: Engine) -> int:
    return (engine.state.max_epochs or 1) * (engine.state.epoch_length or 1)
