"""What must hold for any input, on examples that are the same in every run."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from medpy.metric import binary

from microseg_monai import Segmenter, read_scan
from microseg_monai.fan.measure import imaged_volume_ml
from microseg_monai.io.dicom.phantom_series import phantom_datasets, write_phantom_series
from microseg_monai.io.itk import write_itk
from microseg_monai.io.masks import read_mask, write_mask
from microseg_monai.io.nifti import write_nifti
from microseg_monai.metrics.protocols import score_case
from tests.helpers import fan, noise, write_json

settings.register_profile("quick", max_examples=25, derandomize=True, database=None, deadline=None)
settings.load_profile("quick")

shapes = st.tuples(st.integers(2, 6), st.integers(12, 30), st.integers(12, 30))
steps = st.integers(20, 900).map(lambda micrometres: micrometres / 1000)
spacings = st.tuples(steps, steps)
names = st.text("aZ09 _-é#@$%.", min_size=1, max_size=8).map("f{}".format)


@st.composite
def sweeps(draw):
    """A scan in angle order, and a mask for it."""
    shape = draw(shapes)
    tenths = draw(st.lists(st.integers(-800, 800), min_size=shape[0], max_size=shape[0], unique=True))
    scan = fan(noise(shape, draw(st.integers(0, 99))), np.sort(tenths) / 10, draw(spacings))
    return scan, draw(arrays(np.uint8, shape, elements=st.integers(0, 1)))


@given(sweeps(), st.sampled_from(["dicom", ".nii", ".nii.gz", ".nrrd", ".mha"]), names, st.randoms())
def test_what_is_written_is_read_back(sweep, form, name, random):
    scan, mask = sweep
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name + form)
        if form == "dicom":
            write_phantom_series(path, scan)
        else:
            order = random.sample(range(len(mask)), len(mask))
            affine = np.diag([scan.spacing[1], -scan.spacing[0], 2, 1])
            (write_nifti if "nii" in form else write_itk)(path, scan.frames[order], affine)
            write_json(Path(folder, f"{name}.geometry.json"), {"angles_deg": scan.angles[order].tolist()})
        read = read_scan(path)
        assert np.array_equal(read.frames, scan.frames) and np.array_equal(read.angles, scan.angles)
        assert read.spacing == pytest.approx(scan.spacing)
        write_mask(Path(folder, "out"), mask, read)
        assert np.array_equal(read_mask(Path(folder, "out", "mask.nii.gz"), read), mask)


@pytest.fixture(scope="module")
def short_sweep(model, phantom):
    part = slice(18, 27)
    scan = replace(
        phantom.scan,
        frames=phantom.scan.frames[part],
        geometry=replace(phantom.scan.geometry, positions=phantom.scan.angles[part]),
    )
    return scan, Segmenter(model, precision="fp32").segment(scan)


@settings(max_examples=8)
@given(st.permutations(range(9)), st.lists(names, min_size=9, max_size=9, unique=True), st.integers(1, 12))
def test_frame_order_file_names_and_batch_size_change_nothing(model, short_sweep, order, files, batch_size):
    scan, expected = short_sweep
    with tempfile.TemporaryDirectory() as folder:
        for dataset, number, name in zip(phantom_datasets(scan), order, files, strict=True):
            dataset.InstanceNumber = number
            dataset.save_as(Path(folder, name), enforce_file_format=True)
        result = Segmenter(model, precision="fp32", batch_size=batch_size, geometry={"geometry": "fan"}).segment(folder)
    assert np.array_equal(result.mask, expected.mask) and result.volume_ml == expected.volume_ml > 0


@given(sweeps(), st.floats(0.2, 5), st.floats(0.2, 5))
def test_volume_scales_with_spacing(sweep, across, along):
    """Across the probe's axis it goes with the square, if the probe grows alike."""
    scan, mask = sweep
    spacing = scan.spacing[0] * across, scan.spacing[1] * along
    scaled = fan(scan.frames, scan.angles, spacing, probe_radius_mm=scan.geometry.probe_radius_mm * across)
    assert imaged_volume_ml(scaled, mask) == pytest.approx(across**2 * along * imaged_volume_ml(scan, mask))


@settings(max_examples=60)
@given(
    arrays(np.uint8, (2, 14, 19), elements=st.integers(0, 1)).filter(lambda pair: pair.any(axis=(1, 2)).all()), spacings
)
def test_scores_agree_with_medpy(pair, spacing):
    scores = score_case(pair[:1], pair[1:], spacing)
    assert scores.strict["dice"] == scores.paper["dice"] == pytest.approx(binary.dc(*pair))
    assert scores.strict["hd95_mm"] == pytest.approx(binary.hd95(*pair, voxelspacing=spacing))
    assert scores.paper["hd95_mm"] == pytest.approx(binary.hd95(*pair) * 0.033586)
