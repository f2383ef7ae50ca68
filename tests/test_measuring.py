"""Volumes against analytic ellipsoids, and what is flagged."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from microseg_monai import read_scan
from microseg_monai.core.geometry import Geometry
from microseg_monai.core.scan import Scan
from microseg_monai.fan.measure import measure
from tests.helpers import fan, real_data

SPACING = (0.15, 0.2)
RADII = (20, 14, 17)
TRUE_ML = 4 / 3 * np.pi * np.prod(RADII) / 1000


def irregular_angles(low=-68, high=87):
    steps = np.random.default_rng(1).choice([0, 0.05, 0.8, 0.8, 0.8, 1.5, 4.4], 140).cumsum()
    return np.interp(steps, steps[[0, -1]], (low, high))


def ellipsoid(centre=(0, 30, 24), angles=None, radius=12.5):
    """Written from the geometry's definition, apart from the phantom: 20 black rows lie under the probe."""
    angles = irregular_angles() if angles is None else np.asarray(angles)
    rho = radius + (300 - np.arange(320) - 0.5)[:, None] * SPACING[0]
    z = (np.arange(280) - 15 + 0.5) * SPACING[1]
    theta = np.radians(angles)[:, None, None]
    x, y = rho * np.sin(theta), rho * np.cos(theta)
    inside = sum(((value - c) / r) ** 2 for value, c, r in zip((x, y, z), centre, RADII, strict=True)) <= 1
    frames = np.zeros(inside.shape, np.uint8)
    frames[:, 10:300, 15:265] = np.where(inside, 200, 90)[:, 10:300, 15:265]
    for frame in frames:
        cv2.putText(frame, "ID 7654321", (20, 314), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    return fan(frames, angles, SPACING, probe_radius_mm=radius), (frames == 200).view(np.uint8)


def codes(measured):
    return [flag.code for flag in measured.flags]


@pytest.mark.parametrize(("centre", "radius"), [((0, 30, 24), 12.5), ((11, 29, 20), 12.5), ((-6, 27, 28), 8)])
def test_volume_and_extents_are_within_one_percent(centre, radius):
    measured = measure(*ellipsoid(centre, radius=radius), psa=6)
    assert measured.volume_ml == pytest.approx(TRUE_ML, rel=0.005)
    assert (measured.width_mm, measured.height_mm, measured.length_mm) == pytest.approx(2 * np.array(RADII), rel=0.01)
    assert measured.psa_density == pytest.approx(6 / TRUE_ML, rel=0.01)
    assert codes(measured) == []


def test_a_probe_on_top_gives_the_same_volume():
    scan, mask = ellipsoid()
    flipped = Scan(scan.frames[:, ::-1].copy(), replace(scan.geometry, probe_side="top"))
    assert measure(flipped, mask[:, ::-1].copy()).volume_ml == pytest.approx(measure(scan, mask).volume_ml)


def test_frames_at_one_angle_are_averaged():
    frames, mask = np.full((4, 10, 10), 99, np.uint8), np.zeros((4, 10, 10), np.uint8)
    mask[1, 2:8, 2:8] = 1
    twice, once = fan(frames, [-2, 0, 0, 2]), fan(frames[:3], [-2, 0, 2])
    assert measure(twice, mask).volume_ml == pytest.approx(measure(once, mask[:3]).volume_ml / 2)


def test_a_stack_is_voxel_count_times_spacing():
    mask = np.zeros((9, 30, 40), np.uint8)
    mask[2:7, 5:25, 10:20] = 1
    measured = measure(Scan(mask + 50, Geometry("stack", (0.5, 0.25), 2.0 * np.arange(9))), mask)
    assert (measured.volume_ml, measured.width_mm, measured.height_mm, measured.length_mm) == (0.25, 10, 10, 2.5)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [({"angles": irregular_angles(-68, 15)}, "cut_off_by_sweep"), ({"centre": (0, 30, 9)}, "cut_off_by_frame")],
)
def test_a_cut_off_gland_gives_bounds(arguments, code):
    summary = measure(*ellipsoid(**arguments), psa=6).summary()
    assert [flag["code"] for flag in summary["flags"]] == [code]
    assert summary["volume_ml"] < TRUE_ML and summary["volume_is_lower_bound"] and summary["psa_density_is_upper_bound"]


@pytest.mark.parametrize(
    ("gap", "flagged", "has_volume"), [((0, 7), True, True), ((0, 11), True, False), ((50, 75), False, True)]
)
def test_gaps_matter_only_across_the_gland(gap, flagged, has_volume):
    measured = measure(*ellipsoid(angles=np.r_[-60 : gap[0] + 1, gap[1] : 80]))
    assert ("gap" in codes(measured), measured.volume_ml is not None) == (flagged, has_volume)


def test_frames_that_disagree_are_named():
    scan, mask = ellipsoid()
    mask[55], mask[70] = 0, np.roll(mask[70], 40, axis=1)
    assert [(flag.code, flag.frames) for flag in measure(scan, mask).flags] == [("inconsistent_frames", [55, 70])]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"spacing": None}, "--spacing"),
        ({"positions": None}, "--angles"),
        ({"positions": None, "kind": "unknown"}, "--geometry"),
    ],
)
def test_without_geometry_there_is_no_volume_but_a_remedy(change, reason):
    scan, mask = ellipsoid()
    measured = measure(Scan(scan.frames, replace(scan.geometry, **change)), mask, psa=6)
    assert (measured.volume_ml, measured.psa_density) == (None, None) and reason in measured.no_volume_reason


def test_spacing_in_the_wrong_unit_gives_a_flag_or_no_volume():
    scan, mask = ellipsoid()
    tiny, huge = (measure(fan(scan.frames, scan.angles, (step, step)), mask) for step in (0.015, 150))
    assert codes(tiny) == ["unusual_volume"] and huge.volume_ml is None


def test_an_empty_mask_is_not_zero_millilitres():
    scan, mask = ellipsoid()
    measured = measure(scan, mask * 0)
    assert measured.volume_ml is None and codes(measured) == ["no_gland"]


def test_real_frames_look_upside_down_only_when_they_are():
    frames = [read_scan(path).frames for path in real_data("micro-us-frames").iterdir()]
    upright, flipped = (
        sum("upside_down" in codes(measure(read_scan(frame[:, ::step]), frame * 0)) for frame in frames)
        for step in (1, -1)
    )
    assert upright == 0 and flipped == len(frames)
