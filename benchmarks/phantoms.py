"""Write a dataset of phantoms, whose masks and sloppy second reader are synthetic."""

from pathlib import Path

import click

from microseg_monai.phantom import make_phantom
from microseg_monai.workflows.demo import write_phantom_case


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--sweeps", default=12, type=click.IntRange(1, 100), show_default=True, help="In each part.")
def main(folder: Path, sweeps: int) -> None:
    for seed in range(sweeps):
        write_phantom_case(folder / "train", make_phantom(seed, 14))
        write_phantom_case(folder / "test", make_phantom(100 + seed, 14))


if __name__ == "__main__":
    main()
