"""Commands that make and judge models."""

import sys
from pathlib import Path
from typing import Any

import click

from microseg_monai.cli import options
from microseg_monai.cli.options import COUNT, PATH
from microseg_monai.cli.startup import import_monai
from microseg_monai.core.shipped import AUTO3DSEG_TEMPLATES, bundles_folder


@click.command()
@click.option("--output", type=PATH, default="microseg-demo", show_default=True)
@click.option("--open/--no-open", "show", default=None, help="Open the report.  [default: in a terminal]")
def demo(output: Path, show: bool | None) -> None:
    """Train on phantoms and segment an unseen DICOM sweep, offline."""
    from microseg_monai.workflows.demo import run_demo

    report = run_demo(output)
    click.echo(f"Open {report}")
    if show or (show is None and sys.stdout.isatty()):
        click.launch(report.resolve().as_uri())


@click.command()
@click.argument("data", type=PATH)
@click.option("--output", required=True, type=PATH, help="The bundle to write.")
@click.option(
    "--network", type=click.Choice(["microsegnet", "hefflpnet", "lite"]), default="microsegnet", show_default=True
)
@click.option("--recipe", type=click.Choice(["paper", "tuned"]), help="[default: paper, or tuned for lite]")
@click.option("--epochs", type=COUNT)
@click.option("--batch-size", type=COUNT)
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True))
@click.option("--validation-fraction", type=click.FloatRange(0, 1, max_open=True), help="Of the patients.")
@click.option("--folds", type=click.IntRange(min=2), help="Cross-validate, and write the folds' ensemble.")
@click.option("--fold", type=click.IntRange(min=0), help="Train only this one of --folds, counting from 0.")
@click.option("--seed", type=click.IntRange(min=0))
@click.option("--pretrained", metavar="FILE|URL|none", help="The encoder's ImageNet weights.")
@click.option("--finetune", metavar="MODEL", help="Go on from a trained model of the same network.")
@click.option("--resolution", type=COUNT, metavar="PIXELS", help="Train on windows of frames resized to this side.")
@click.option("--precision", type=click.Choice(["auto", "fp32", "bf16"]))
@options.device_option
@options.label_option
@options.geometry_options
@click.option("--config", "overlays", multiple=True, type=PATH, help="A config to merge last. May be repeated.")
@click.option("--overwrite", is_flag=True, help="Replace a trained model in the output.")
def train(data: Path, output: Path, **settings: Any) -> None:
    """Train a network and write a MONAI bundle. Repeat the command to resume."""
    from microseg_monai.workflows.training import train as run

    geometry = options.take_geometry(settings)
    run(data, output, geometry=geometry, **settings)


@click.command()
@click.argument("data", type=PATH)
@click.option("--model", help=options.MODEL_HELP)
@click.option("--predictions", type=PATH, help="Masks named after their scans, or the output of segment.")
@click.option("--output", required=True, type=PATH)
@options.label_option
@options.geometry_options
@options.inference_options
def evaluate(data: Path, output: Path, **settings: Any) -> None:
    """Score a model or its masks, under the papers' protocol and a strict one."""
    if settings["model"]:
        import_monai()
    from microseg_monai.workflows.evaluation import evaluate as run

    geometry = options.take_geometry(settings)
    run(data, output, geometry=geometry, **settings)
    click.echo(f"Wrote {output / 'summary.json'}")


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--output", required=True, type=PATH, help="The bundle to write.")
@click.option("--overwrite", is_flag=True, help="Replace a trained model in the output.")
def ensemble(models: tuple[str, ...], output: Path, overwrite: bool) -> None:
    """Join trained models into one bundle that averages them."""
    from microseg_monai.workflows.ensembling import ensemble as run

    run(models, output, overwrite)


@click.command()
@click.argument("data", type=PATH)
@click.option("--output", required=True, type=PATH)
@click.option("--plan", default="papers", show_default=True, metavar="papers|FILE", help="The variants to compare.")
@click.option("--variant", "variants", multiple=True, help="Only this one of the plan. May be repeated.")
@click.option("--seeds", type=COUNT, default=3, show_default=True, help="Runs of each variant.")
@click.option("--external", type=PATH, help="Another dataset to score, such as CCH-TRUSPS.")
@click.option("--holdout", type=click.FloatRange(0, 1, True, True), help="Score this share of the training patients.")
@click.option("--epochs", type=COUNT, help="For every variant.")
@click.option("--batch-size", type=COUNT)
@click.option("--pretrained", metavar="FILE|URL|none", help="For the encoders that take weights of this format.")
@click.option("--precision", type=click.Choice(["auto", "fp32", "bf16"]), help="Of training. Scoring is in fp32.")
@options.device_option
@options.label_option
@options.geometry_options
@click.option("--overwrite", is_flag=True, help="Train again the runs whose settings or data have changed.")
def study(data: Path, output: Path, **settings: Any) -> None:
    """Train and score variants over several seeds: the papers' tables. Repeat the command to resume."""
    from microseg_monai.workflows.study.running import study as run

    geometry = options.take_geometry(settings)
    click.echo(f"Open {run(data, output, geometry=geometry, **settings)}")


@click.command()
@click.option("--auto3dseg", is_flag=True, help="That of the Auto3DSeg templates instead.")
def bundles(auto3dseg: bool) -> None:
    """Print the folder of the shipped MONAI bundles."""
    click.echo(AUTO3DSEG_TEMPLATES if auto3dseg else bundles_folder())
