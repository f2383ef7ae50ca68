"""What a study runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, ConfigDict, Field

from microseg_monai.bundle_files import shipped_configs
from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import PathLike
from microseg_monai.workflows.recipes import recipe_files

SHIPPED_PLANS = Path(__file__).with_name("plans")
Published = dict[str, tuple[float, float]]  # by the table's name: Dice, and HD95 in mm


class Variant(BaseModel):
    """`overlays` lie beside the plan, or among the bundle's configs. `settings` and `inference` are config ids."""

    model_config = ConfigDict(extra="forbid")

    title: str = ""
    network: str = "microsegnet"
    recipe: str | None = None
    overlays: list[Path] = []
    settings: dict[str, Any] = {}
    inference: dict[str, Any] = {}
    published: Published = {}
    published_external: Published = {}

    @property
    def files(self) -> list[Path]:
        return [*recipe_files(self.network, self.recipe), *self.overlays]


class Plan(BaseModel):
    """`reference` is the variant that the report compares the others with; by default the first."""

    model_config = ConfigDict(extra="forbid")

    variants: dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$")], Variant] = Field(min_length=1)
    reference: str | None = None
    published_readers: dict[str, Published] = {}  # by a word in the name of the reader's folder


def read_plan(source: PathLike, chosen: Sequence[str] = ()) -> Plan:
    """`source` is a file, or the name of a shipped plan."""
    shipped = {path.stem: path for path in SHIPPED_PLANS.glob("*.yaml")}
    path = shipped.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"--plan {source}: is neither a file nor one of {', '.join(sorted(shipped))}")
    with reading(path, "a study's plan"):
        plan = Plan.model_validate(yaml.safe_load(path.read_text(encoding="utf-8-sig")))
    if unknown := [name for name in (*chosen, plan.reference) if name and name not in plan.variants]:
        raise InputError(f"{source}: has no variant {unknown[0]}, only {', '.join(plan.variants)}")
    plan.variants = {name: variant for name, variant in plan.variants.items() if name in chosen or not chosen}
    if plan.reference not in plan.variants:
        plan.reference = next(iter(plan.variants))
    for name, variant in plan.variants.items():
        if empty := [key for key, value in (variant.settings | variant.inference).items() if value is None]:
            raise InputError(f"{source}: {name} leaves {empty[0]} empty; remove it, or give a value such as `none`")
        variant.title, configs = variant.title or name, shipped_configs(variant.network)
        variant.overlays = [
            path.parent / file if (path.parent / file).is_file() else configs / file for file in variant.overlays
        ]
    return plan
