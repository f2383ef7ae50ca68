"""Operators for where the SDK's fail on sweeps.

Its loader keeps one frame of a fan whose frames share a position. Its volume, inference, SEG and STL operators
take frames to be parallel slices, which would give a wrong volume.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from monai.deploy.core import Operator, OperatorSpec
from monai.deploy.core.domain.dicom_series import DICOMSeries
from monai.deploy.core.domain.dicom_study import DICOMStudy
from monai.deploy.operators import DICOMDataLoaderOperator, DICOMSeriesSelectorOperator

from microseg_monai.io.source import ScanSource


class SweepSeries(DICOMSeries):
    """A series, or one cine of it. Its instances are headers only."""

    def __init__(self, source: ScanSource) -> None:
        super().__init__(str(source.files[0].header.get("SeriesInstanceUID", "")))
        self.source = source
        for file in source.files:
            self.add_sop_instance(file.header)

    def get_series_instance_uid(self) -> str:
        """A study keeps one series per key, and several cines may share a UID."""
        return self.source.identity


class SweepLoaderOperator(DICOMDataLoaderOperator):
    """Emits the SDK's studies, with every frame of every series."""

    def __init__(self, fragment: Any, *conditions: Any, sources: Sequence[ScanSource], **arguments: Any) -> None:
        self.sources = sources
        super().__init__(fragment, *conditions, **arguments)

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        studies: dict[str, DICOMStudy] = {}
        for source in self.sources:
            header, series = source.files[0].header, SweepSeries(source)
            uid = str(header.get("StudyInstanceUID", ""))
            self.populate_study_attributes(studies.setdefault(uid, DICOMStudy(uid)), header)
            # It fails on an empty SeriesNumber or a malformed spacing. The selector then looks in the header itself.
            with suppress(TypeError, ValueError, IndexError):
                self.populate_series_attributes(series, header)
            studies[uid].add_series(series)
        op_output.emit(list(studies.values()), self.output_name)


class RuleCheckingSelector(DICOMSeriesSelectorOperator):
    """The SDK's selector, which keeps what it raises on a rule that it cannot apply."""

    error: Exception | None = None

    def filter(self, *arguments: Any) -> list:
        try:
            return super().filter(*arguments)
        except Exception as error:
            self.error = error
            return []


class SweepSegmenterOperator(Operator):
    """Gives the selected series to `segment`, which writes every output."""

    def __init__(self, fragment: Any, segment: Callable[[list[ScanSource]], object], **arguments: Any) -> None:
        self.segment = segment
        self.error: Exception | None = None
        super().__init__(fragment, **arguments)

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("study_selected_series_list")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        studies = op_input.receive("study_selected_series_list")
        chosen = {
            each.series.source.identity: each.series.source for study in studies for each in study.selected_series
        }
        try:
            self.segment(list(chosen.values()))
        except Exception as error:  # the scheduler would bury it in its own log
            self.error = error
