"""The model that the app started with, and the rounds of retraining that follow from it."""

from pathlib import Path

from microseg_monai.components.pipeline import Pipeline, open_pipeline
from microseg_monai.core.files import PathLike, file_sha256
from microseg_monai.label.options import LabelOptions
from microseg_monai.weights.model import WEIGHTS_IN_BUNDLE, weights_file


class Models:
    """Each round is a bundle in a folder of its own, so no weights are ever replaced."""

    def __init__(self, options: LabelOptions) -> None:
        self.options = options
        self.folder = options.output / "models" / file_sha256(weights_file(options.model))[:12]
        self._open: tuple[object, Pipeline] | None = None

    def _rounds(self) -> list[int]:
        finished = (path.parents[1].name for path in self.folder.glob(f"round-[0-9]*/{WEIGHTS_IN_BUNDLE.as_posix()}"))
        return [int(number) for name in finished if (number := name.removeprefix("round-")).isdecimal()]

    @property
    def latest(self) -> PathLike:
        return self.folder / f"round-{max(rounds)}" if (rounds := self._rounds()) else self.options.model

    @property
    def next_round(self) -> Path:
        return self.folder / f"round-{max(self._rounds(), default=0) + 1}"

    @property
    def pipeline(self) -> Pipeline:
        """Of the latest round, which another process may have just finished."""
        latest, options = self.latest, self.options
        # A round that was moved away leaves its name to the next.
        version = latest, latest != options.model and weights_file(latest).stat().st_mtime_ns
        if not self._open or self._open[0] != version:
            self._open = version, open_pipeline(latest, geometry=options.geometry or None, **options.inference)
        return self._open[1]
