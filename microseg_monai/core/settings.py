"""The one schema for geometry that users state: as options, in a sidecar or in a site profile."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, field_validator

from microseg_monai.core.errors import InputError

Millimetres = Annotated[float, Field(gt=0, le=100)]
Degrees = Annotated[float, Field(ge=-180, le=180)]


class GeometrySettings(BaseModel):
    """Every field is optional. `docs/geometry.md` explains them."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    geometry: Literal["fan", "stack"] | None = None
    spacing_mm: tuple[Millimetres, Millimetres] | None = None
    angles_deg: list[Degrees] | None = None
    angle_tag: Literal["SliceLocation", "ImagePositionPatient"] | None = None
    slice_spacing_mm: Millimetres | None = None
    probe_radius_mm: Annotated[float, Field(ge=0, le=100)] | None = None
    probe_side: Literal["bottom", "top"] | None = None
    tissue_box: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
    positive_angles_towards: Literal["right", "left"] | None = None
    columns_towards: Literal["head", "feet"] | None = None

    # Written with a result, to pair its frames with their source.
    format_version: Literal[1] | None = None
    slice_positions_mm: list[float] | None = None
    source_uids: list[str] | None = None
    frame_order: list[NonNegativeInt] | None = None
    from_profile: list[str] | None = None  # these keys yield to the profile of a later run

    @field_validator("spacing_mm", mode="before")
    @classmethod
    def _square_pixels(cls, value: Any) -> Any:
        return (value, value) if isinstance(value, int | float | str) else value

    @classmethod
    def parse(cls, values: Any, source: object) -> "GeometrySettings":
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc'])) or 'content'}: {fault['msg']}, got {fault['input']!r:.40}"
                for fault in error.errors()[:5]
            )
            raise InputError(f"{source}: {'; '.join(faults)}") from error

    @property
    def pairing(self) -> "GeometrySettings":
        """Only what pairs a file's frames with their source."""
        return GeometrySettings(format_version=1, source_uids=self.source_uids, frame_order=self.frame_order)

    @property
    def kind(self) -> Literal["fan", "stack"] | None:
        """Angles can only mean a fan, and a slice spacing a stack."""
        if self.geometry:
            return self.geometry
        if self.angles_deg or self.angle_tag:
            return "fan"
        return "stack" if self.slice_spacing_mm or self.slice_positions_mm else None
