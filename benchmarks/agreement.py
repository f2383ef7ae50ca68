"""How far each faster path moves the masks of a trained model, against float32, on a dataset's test part."""

from pathlib import Path

import click
import numpy as np

from benchmarks.common import dice, print_row
from microseg_monai import Segmenter, read_scan
from microseg_monai.datasets.layouts import open_dataset

PATHS = {"default": {}, "torch": {"runtime": "torch"}, "int8": {"precision": "int8"}, "fast": {"fast": True}}


@click.command(help=__doc__)
@click.argument("model", type=Path)
@click.argument("data", type=Path)
@click.argument("paths", nargs=-1, type=click.Choice(list(PATHS)))
def main(model: Path, data: Path, paths: tuple[str, ...]) -> None:
    parts = list(open_dataset(data).parts.values())
    scans = [read_scan(case["image"]) for case in parts[-1]]
    exact = list(map(Segmenter(model, precision="fp32").segment, scans))
    print_row("Path", "Mean Dice", "Lowest Dice", "Mean volume or area error", "Largest")
    for path in paths or PATHS:
        segmenter = Segmenter(model, calibration=Path(parts[0][0]["image"]).parent, **PATHS[path])
        dices, errors = [], []
        for reference in exact:
            result = segmenter.segment(reference.scan)
            sizes = [np.count_nonzero(each.mask) for each in (result, reference)]
            dices.append(dice(result.mask, reference.mask))
            errors.append(abs((result.volume_ml or sizes[0]) / (reference.volume_ml or sizes[1]) - 1))
        print_row(path, f"{np.mean(dices):.4f}", f"{min(dices):.4f}", f"{np.mean(errors):.2%}", f"{max(errors):.2%}")


if __name__ == "__main__":
    main()
