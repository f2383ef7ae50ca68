"""Commands on scans."""

import json
from pathlib import Path
from typing import Any

import click

from microseg_monai.cli import options
from microseg_monai.cli.options import PATH
from microseg_monai.cli.startup import import_monai
from microseg_monai.core.errors import InputError, raise_if_any


@click.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=PATH)
@click.option("--model", required=True, help=options.MODEL_HELP)
@click.option("--output", required=True, type=PATH, help="Gets a folder per case, an index and tables.")
@options.psa_option
@options.geometry_options
@options.inference_options
@click.option("--overwrite", is_flag=True, help="Replace masks in the output even if they were edited.")
def segment(scans: tuple[Path, ...], model: str, output: Path, **settings: Any) -> None:
    """Make a mask, a volume, a 3-D model and a report for each scan.

    SCAN is a DICOM file, folder or zip, a NIfTI, NRRD or MHA file, a picture, or a folder of these.
    """
    import_monai()
    from microseg_monai.workflows.segmenter import segment_all

    geometry = options.take_geometry(settings)
    segment_all(scans, model, output, geometry=geometry or None, **settings)
    click.echo(f"Open {output / 'index.html'}")


@click.command()
@click.argument("scan", type=PATH)
@click.option("--mask", required=True, type=PATH, help="NIfTI, NRRD, MHA or a Slicer .seg.nrrd.")
@options.label_option
@options.psa_option
@options.geometry_options
def measure(scan: Path, mask: Path, **settings: Any) -> None:
    """Print the volume and extents of a given mask, as JSON."""
    from microseg_monai.workflows.measuring import measure_mask

    click.echo(json.dumps(measure_mask(scan, mask, **settings), indent=2))


@click.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=PATH)
@options.geometry_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which names no paths.")
def inspect(scans: tuple[Path, ...], as_json: bool, **geometry: Any) -> None:
    """Show the scans that are found, and where their geometry comes from."""
    from microseg_monai.io.options import GeometryOptions
    from microseg_monai.io.scans import find_all, load_scan
    from microseg_monai.reports.terminal import scan_lines

    given, found = GeometryOptions(**geometry), find_all(scans)
    given.refuse_shared_rows(found.scans)
    summaries, problems = [], []
    for source in found.scans:
        try:
            summaries.append(load_scan(source, given).summary())
        except InputError as error:
            problems.append(str(error))
            continue
        if not as_json:
            click.echo("\n".join([str(source), *scan_lines(summaries[-1])]))
    counts = f"Scans read: {len(summaries)}. Other files skipped: {found.skipped}."
    click.echo(json.dumps({"scans": summaries, "skipped": found.skipped}, indent=2) if as_json else counts)
    raise_if_any(problems, "Not everything could be read")
