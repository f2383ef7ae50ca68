"""The `microseg` command. Each command imports its work when it runs, so that `--help` is instant."""

import logging
from typing import Any

import click

from microseg_monai.cli import data, hosts, models, scans
from microseg_monai.core.errors import MicrosegError, plain_message
from microseg_monai.core.version import __version__


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (MicrosegError, OSError) as error:
            raise click.ClickException(plain_message(error)) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        models.demo,
        scans.segment,
        scans.measure,
        scans.inspect,
        data.download,
        data.check,
        models.train,
        models.evaluate,
        models.ensemble,
        models.study,
        hosts.label,
        hosts.deploy,
        models.bundles,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def main() -> None:
    """Prostate segmentation on micro-ultrasound. For research only: not a medical device."""
    logging.basicConfig(format="%(message)s", force=True)
    logging.getLogger("microseg_monai").setLevel(logging.INFO)
    logging.getLogger("ignite").setLevel(logging.CRITICAL)  # it would repeat each error
