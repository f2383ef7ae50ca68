"""Everything that a bundle's config names in `_target_`. Trained bundles store these names."""

from microseg_monai.components.augmentation import RandUltrasoundd, RandWindowd
from microseg_monai.components.batch import BatchSegmenter, ScanDataset
from microseg_monai.components.bundle_output import BundleOutput
from microseg_monai.components.bundle_program import adapt_monai_bundle
from microseg_monai.components.distributed import join_ranks, leave_ranks, replicate
from microseg_monai.components.frames import FrameDataset, FrameStore, SampleFramesd, frame_loader
from microseg_monai.components.inferer import SweepInferer, WindowInferer
from microseg_monai.components.loading import FileOrderd, LoadCased, LoadScand, ProbeDownd
from microseg_monai.components.mask_cleanup import CleanMaskd
from microseg_monai.components.monitoring import Monitor
from microseg_monai.components.pipeline import Pipeline, open_pipeline
from microseg_monai.components.reader import SweepReader
from microseg_monai.components.resuming import Resume
from microseg_monai.components.saving import SaveBundle
from microseg_monai.components.scan_conversion import ScanConvertd
from microseg_monai.components.schedule import RateSchedule
from microseg_monai.components.scoring import Scorer
from microseg_monai.components.stepping import MixedPrecisionInferer, PrepareTargets, StartingPoint
from microseg_monai.components.targets import HardRegiond, LabelScalesd
from microseg_monai.datasets.splits import split_by_patient
from microseg_monai.resizing import Sampling
from microseg_monai.runtimes.hardware import pick_device
from microseg_monai.weights.model import load_model

adapt_monai_bundle()

__all__ = [
    "BatchSegmenter",
    "BundleOutput",
    "CleanMaskd",
    "FileOrderd",
    "FrameDataset",
    "FrameStore",
    "HardRegiond",
    "LabelScalesd",
    "LoadCased",
    "LoadScand",
    "MixedPrecisionInferer",
    "Monitor",
    "Pipeline",
    "PrepareTargets",
    "ProbeDownd",
    "RandUltrasoundd",
    "RandWindowd",
    "RateSchedule",
    "Resume",
    "SampleFramesd",
    "Sampling",
    "SaveBundle",
    "ScanConvertd",
    "ScanDataset",
    "Scorer",
    "StartingPoint",
    "SweepInferer",
    "SweepReader",
    "WindowInferer",
    "frame_loader",
    "join_ranks",
    "leave_ranks",
    "load_model",
    "open_pipeline",
    "pick_device",
    "replicate",
    "split_by_patient",
]
