"""Commands that start our apps for MONAI's hosts."""

from pathlib import Path
from typing import Any

import click

from microseg_monai.cli import options
from microseg_monai.cli.options import PATH
from microseg_monai.cli.startup import import_monai
from microseg_monai.core.errors import require_extra


@click.command()
@click.option("--model", required=True, help=options.MODEL_HELP)
@click.option("--studies", required=True, type=PATH, help="A folder of scans, which stay as they are.")
@click.option("--output", type=PATH, help="For labels and retrained models.  [default: STUDIES/labels]")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option("--trainee", is_flag=True, help="Store submitted labels as the trainee's, not the expert's.")
@options.geometry_options
@options.inference_options
def label(model: str, studies: Path, output: Path | None, port: int, trainee: bool, **settings: Any) -> None:
    """Serve MONAI Label on 127.0.0.1, to annotate in 3D Slicer and retrain."""
    require_extra("label", "microseg label", "monailabel")
    from microseg_monai.label.options import LabelOptions
    from microseg_monai.label.server import serve

    geometry, given = options.take_geometry(settings), {k: v for k, v in settings.items() if v is not None}
    output = output or studies / "labels"
    serve(
        LabelOptions(model=model, studies=studies, output=output, trainee=trainee, geometry=geometry, inference=given),
        port,
    )


@click.command()
@click.option("--model", required=True, help=options.MODEL_HELP)
@click.option("--input", "study", required=True, type=PATH, help="A DICOM study.")
@click.option("--output", required=True, type=PATH, help="Gets what `segment` writes.")
@click.option("--rules", type=PATH, help="The SDK's series selection rules, as JSON.  [default: all ultrasound]")
@options.psa_option
@options.geometry_options
@options.inference_options
@click.option("--overwrite", is_flag=True, help="Replace masks in the output even if they were edited.")
def deploy(model: str, study: Path, output: Path, **settings: Any) -> None:
    """Run the MONAI Deploy application: a DICOM study in; SEG, SR, STL and JSON out."""
    from microseg_monai.deploy import prepare_sdk

    prepare_sdk()
    import_monai()
    from microseg_monai.deploy.application import run_application

    geometry = options.take_geometry(settings)
    run_application(study, output, model, geometry=geometry or None, **settings)
    click.echo(f"Open {output / 'index.html'}")
