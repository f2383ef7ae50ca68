import numpy as np
import pytest
from scipy import ndimage

from microseg_monai.cleanup import Cleanup, clean_mask


@pytest.fixture
def gland():
    mask = np.zeros((14, 60, 90), np.uint8)
    mask[1:13, 10:40, 10:50] = 1
    return mask


def test_holes_and_islands_go_and_are_counted(gland):
    mask = gland.copy()
    mask[4, 20:23, 20:24] = 0
    mask[5, 50:52, 70:75] = mask[0, 55:58, 80:82] = 1
    assert clean_mask(mask) == Cleanup(islands_removed=2, pixels_removed=16, pixels_filled=12, separate_bodies=1)
    assert np.array_equal(mask, gland)


def test_a_lobe_that_is_separate_in_one_frame_survives(gland):
    gland[5, 15:20, 50:65] = gland[6, 15:20, 58:65] = 1
    assert clean_mask(gland.copy()).pixels_removed == 0


def test_a_missed_frame_neither_cuts_off_the_end_nor_is_filled(gland):
    gland[11] = 0
    mask = gland.copy()
    clean_mask(mask)
    assert np.array_equal(mask, gland)


def test_half_a_gland_beyond_a_long_gap_is_kept(gland):
    gland[5:9] = 0
    assert clean_mask(gland) == Cleanup(separate_bodies=2)


def test_an_empty_mask_stays_empty(gland):
    assert clean_mask(gland * 0) == Cleanup()


@pytest.mark.parametrize("seed", range(5))
def test_one_frame_agrees_with_scipy(seed):
    mask = (ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(80, 120)), 2) > 0).astype(np.uint8)
    labels, _ = ndimage.label(ndimage.binary_fill_holes(mask), np.ones((3, 3)))
    sizes = np.bincount(labels.ravel())[1:]
    clean_mask(mask[None])
    assert np.array_equal(mask, np.isin(labels, 1 + np.flatnonzero(sizes >= 0.2 * sizes.max())))
