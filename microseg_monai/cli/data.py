"""Commands on datasets."""

from pathlib import Path
from typing import Any

import click

from microseg_monai.cli import options
from microseg_monai.cli.options import PATH
from microseg_monai.core.errors import raise_if_any


@click.command()
@click.option("--output", required=True, type=PATH)
def download(output: Path) -> None:
    """Fetch the public dataset from Zenodo, and verify its checksum."""
    from microseg_monai.datasets.public import CREDIT, download_public_dataset

    click.echo(f"The dataset is in {download_public_dataset(output)}\nPlease credit the {CREDIT}.")


@click.command()
@click.argument("data", type=PATH)
@options.label_option
@options.geometry_options
def check(data: Path, label: str | None, **geometry: Any) -> None:
    """Read a whole dataset, and list everything that would stop training or scoring."""
    from microseg_monai.datasets.check import check_dataset
    from microseg_monai.datasets.layouts import open_dataset
    from microseg_monai.io.options import GeometryOptions

    dataset = open_dataset(data)
    findings = check_dataset(dataset, GeometryOptions(**geometry), label)
    click.echo(f"Layout: {dataset.layout}")
    for part, facts in findings.parts.items():
        click.echo(
            "{part}: {cases} cases of {patients} patients, {with_second_reader} with a second reader; "
            "{frames} frames, {frames_with_gland} with a gland".format(part=part, **facts)
        )
        for source, count in facts["spacing"].items():
            click.echo(f"  spacing of {count}: {source}")
        if len(facts["readers"]) < facts["cases"] and facts["readers"]:
            click.echo(f"  other readers: {', '.join(facts['readers'])}")
    for warning in findings.warnings:
        click.echo(f"Warning: {warning}")
    raise_if_any(findings.problems, data)
    click.echo("No problems found.")
