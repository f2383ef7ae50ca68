"""A warm MONAI Label request and a whole Deploy run, against the same work through Python. It needs both extras."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.common import native_phantom, print_row, side_by_side
from benchmarks.whole_jobs import write_sweep
from microseg_monai import Segmenter, find_scans
from tests.helpers import command
from tests.hosts.servers import running


@click.command(help=__doc__)
@click.argument("model", type=click.Path(resolve_path=True))
@click.option("--frames", default=40, show_default=True)
def main(model: str, frames: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        sweep, output = write_sweep(scratch / "studies" / "sweep", native_phantom(frames), frames), scratch / "out"
        segmenter, (case,) = Segmenter(model), find_scans(sweep)
        print_row("Host", "Python, s", "Host, s", "Ratio")
        with running(command("label", "--model", model, "--studies", sweep.parent), scratch) as client:
            request = {"params": {"image": case.name}, "data": {"params": '{"result_extension": ".nrrd"}'}}
            times = side_by_side(
                lambda: segmenter.segment(sweep).volume_ml, lambda: client.ask("POST", "/infer/microseg", **request)
            )
        print_row("Label", *(f"{value:.2f}" for value in (*times, times[1] / times[0])))

        def whole(arguments: list) -> None:
            shutil.rmtree(output, ignore_errors=True)
            subprocess.run(arguments, check=True, capture_output=True)

        python = [
            sys.executable,
            "-c",
            "import sys, microseg_monai as m; m.segment_all(*sys.argv[1:])",
            sweep,
            model,
            output,
        ]
        deploy = command("deploy", "--input", sweep, "--model", model, "--output", output)
        times = side_by_side(lambda: whole(python), lambda: whole(deploy))
        print_row("Deploy", *(f"{value:.2f}" for value in (*times, times[1] / times[0])))


if __name__ == "__main__":
    main()
