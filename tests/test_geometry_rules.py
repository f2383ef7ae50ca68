"""Geometry is stated or evidenced, and never invented."""

import shutil

import numpy as np
import pytest
from pydicom import Dataset

from microseg_monai import MicrosegError, read_scan
from microseg_monai.core.geometry import Box
from microseg_monai.datasets.cases import load_case
from microseg_monai.io.options import GeometryOptions
from tests.helpers import microseg, noise, real_data, save_nifti, save_series, write_json
from tests.test_dicom_reading import ANGLES, FRAMES, series


def positioned(locations, positions, **tags):
    datasets = series(**tags)
    for index, dataset in enumerate(datasets):
        dataset.SliceLocation = locations[index] if locations else None
        if positions:
            dataset.ImagePositionPatient = [0, 0, positions[index]]
    return datasets


def region(left, top, right, bottom, data_type=1, centimetres=(0.03, 0.02)):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = 1, data_type
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaY, item.PhysicalDeltaX = centimetres
    return item


@pytest.mark.parametrize(
    ("locations", "positions", "manufacturer", "options", "kind", "angles"),
    [
        (ANGLES, None, "Exact Imaging Inc.", {}, "fan", ANGLES),
        (None, ANGLES, "EXACT IMAGING", {}, "fan", ANGLES),
        ([0] * 5, ANGLES, "Exact Imaging", {}, "fan", ANGLES),
        (ANGLES, ANGLES, "Exact Imaging", {}, "fan", ANGLES),
        (ANGLES, [1, 2, 3, 4, 5], "Exact Imaging", {}, "unknown", None),
        (ANGLES, [1, 2, 3, 4, 5], "Exact Imaging", {"geometry": "fan"}, "fan", None),
        (ANGLES, [1, 2, 3, 4, 5], "Exact Imaging", {"angle_tag": "SliceLocation"}, "fan", ANGLES),
        ([100, 130, 160, 190, 220], None, "Exact Imaging", {}, "unknown", None),
        ([1, 2, None, 4, 5], None, "Exact Imaging", {}, "unknown", None),
        (ANGLES, None, "Other", {}, "unknown", None),
        (ANGLES, None, "Other", {"geometry": "fan"}, "fan", ANGLES),
        (ANGLES, None, "Exact Imaging", {"geometry": "stack"}, "stack", None),
        (None, None, "Other", {"angles": ANGLES}, "fan", ANGLES),
    ],
)
def test_the_evidence_table(locations, positions, manufacturer, options, kind, angles, tmp_path):
    scan = read_scan(save_series(tmp_path, positioned(locations, positions, Manufacturer=manufacturer)), **options)
    assert scan.geometry.kind == kind
    assert (None if scan.angles is None else scan.angles.tolist()) == angles
    assert bool(scan.geometry.missing) == (angles is None and kind != "stack")


def test_the_frame_size_alone_marks_micro_ultrasound(tmp_path):
    assert read_scan(save_series(tmp_path, series(noise((5, 962, 1372)), Manufacturer=""))).geometry.kind == "fan"


@pytest.mark.parametrize(("right", "spacing"), [(63, (0.3, 0.2)), (64, (0.3, 0.2)), (65, None)])
def test_spacing_from_the_tissue_region(right, spacing, tmp_path):
    regions = [region(0, 0, 9, 9, data_type=2, centimetres=(1, 1)), region(4, 2, right, 40)]
    scan = read_scan(save_series(tmp_path, series(PixelSpacing=None, SequenceOfUltrasoundRegions=regions)))
    assert scan.spacing == (spacing and pytest.approx(spacing))
    assert scan.geometry.tissue_box == (spacing and Box(2, 41, 4, 64))


def test_a_depth_change_within_a_sweep_leaves_the_spacing_unknown(tmp_path):
    datasets = series()
    datasets[3].PixelSpacing = [0.15, 0.3]
    scan = read_scan(save_series(tmp_path, datasets))
    assert scan.spacing is None and "changes" in scan.geometry.notes[0]


def test_option_beats_sidecar_beats_header_beats_profile(tmp_path):
    folder = save_series(tmp_path / "sweep", series())
    (tmp_path / "angles.csv").write_text("angle\n5\n4\n3\n2\n1\n")
    write_json(folder / "geometry.json", {"probe_radius_mm": 11, "probe_side": "top", "angles_deg": "../angles.csv"})
    (tmp_path / "site.yaml").write_text("probe_radius_mm: 10\nspacing_mm: 0.5\ncolumns_towards: feet\n")
    scan = read_scan(folder, profile=tmp_path / "site.yaml", probe_side="bottom")
    geometry, sources = scan.geometry, scan.geometry.sources
    assert (geometry.probe_side, sources["probe_side"]) == ("bottom", "option")
    assert (geometry.probe_radius_mm, sources["probe_radius_mm"]) == (11, "sidecar")
    assert (geometry.spacing, sources["spacing_mm"]) == ((0.1, 0.2), "DICOM PixelSpacing")
    assert (geometry.columns_towards, sources["columns_towards"]) == ("feet", "site profile")
    assert np.array_equal(scan.frames, FRAMES[::-1])


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ({"probe_radius": 11}, "geometry.json: probe_radius"),
        ({"spacing_mm": -1}, "geometry.json: spacing_mm"),
        ({"angles_deg": [1, 2]}, "has 5 frames, but the sidecar gives 2"),
        ({"tissue_box": [0, 99, 0, 10]}, "does not fit"),
    ],
)
def test_a_wrong_sidecar_is_refused(sidecar, cause, tmp_path):
    write_json(save_series(tmp_path, series()) / "geometry.json", sidecar)
    with pytest.raises(MicrosegError, match=cause):
        read_scan(tmp_path)


def test_margins_of_real_frames_are_found():
    widths = {read_scan(path).tissue.left for path in real_data("micro-us-frames").iterdir()}
    assert all(min(abs(left - known * 385 / 1372) for known in (0, 100, 221)) <= 2 for left in widths)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_sidecar_is_found_above_the_frames_and_in_a_zip(zipped, tmp_path):
    folder = save_series(tmp_path / "export" / "DICOM", series()).parent
    write_json(folder / "geometry.json", {"spacing_mm": 0.3})
    path = shutil.make_archive(tmp_path / "export", "zip", folder) if zipped else folder
    assert read_scan(path).spacing == (0.3, 0.3)


@pytest.mark.parametrize("black", [0, 3, 16])
def test_a_margin_may_be_dark_grey(black):
    frames = np.full((9, 100, 140), black, np.uint8)
    frames[:, 5:90, 12:130] = noise((9, 85, 118))
    assert read_scan(frames).tissue == Box(5, 90, 12, 130)


def test_a_banner_is_not_tissue_even_without_a_region():
    scan = read_scan(real_data("us-dicom") / "OBXXXX1A.dcm")
    found = read_scan(scan.frames).tissue
    assert 60 <= found.top < 75 and found.bottom > 150


def test_a_profile_from_the_environment_yields_to_what_a_scan_or_dataset_states(tmp_path, monkeypatch):
    site = {"geometry": "stack", "slice_spacing_mm": 1, "spacing_mm": 0.5}
    monkeypatch.setenv("MICROSEG_PROFILE", str(write_json(tmp_path / "site.json", site)))
    stated = save_nifti(tmp_path / "stated.nii", noise(), np.diag([0.2, 0.2, 2, 1]))
    silent, mask = save_nifti(tmp_path / "silent.nii", noise()), save_nifti(tmp_path / "mask.nii", noise() // 200)
    assert [read_scan(path).geometry.positions[-1] for path in (stated, silent)] == [8, 4]
    assert "slice_positions_mm: 0 to 8  [file header]" in microseg("inspect", stated)
    assert read_scan(stated, slice_spacing_mm=3).geometry.positions[-1] == 12
    cases = ({"image": silent, "label": mask, "spacing": spacing} for spacing in (0.1, None))
    assert [load_case(case, GeometryOptions()).scan.spacing for case in cases] == [(0.1, 0.1), (0.5, 0.5)]


def test_a_sidecar_above_a_zip_applies_as_it_does_above_a_folder(tmp_path):
    shutil.make_archive(tmp_path / "study" / "sweep", "zip", save_series(tmp_path / "sweep", series()))
    write_json(tmp_path / "study" / "geometry.json", {"probe_radius_mm": 8})
    assert read_scan(tmp_path / "study").geometry.probe_radius_mm == 8


def test_one_folder_may_be_given_in_two_ways(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Scans read: 1." in microseg("inspect", "sweep", save_series(tmp_path / "sweep", series()))
