import math

import numpy as np
import pytest
from medpy.metric import binary
from scipy import ndimage

from microseg_monai.metrics.protocols import score_case, summarise
from microseg_monai.metrics.volumes import volume_agreement
from tests.reference import standin


def square(*lefts):
    mask = np.zeros((len(lefts), 40, 60), np.uint8)
    for frame, left in zip(mask, lefts, strict=True):
        if left is not None:
            frame[10:30, left : left + 20] = 1
    return mask


def test_the_paper_protocol_matches_the_authors():
    reference = np.load(standin.HERE / "metrics.npz")
    paper = score_case(reference["truth"], reference["prediction"], None).paper
    assert paper["dice"] == pytest.approx(float(reference["dice"]), rel=1e-6)
    assert paper["hd95_mm"] == pytest.approx(float(reference["hd95_mm"]), rel=1e-6)


@pytest.mark.parametrize("spacing", [(0.2, 0.2), (0.1, 0.35)])
@pytest.mark.parametrize("seed", range(4))
def test_strict_scores_agree_with_medpy_on_ragged_masks(seed, spacing):
    blobs = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 50, 70)), (0, 3, 3))
    truth, prediction = (blobs > 0).astype(np.uint8)
    strict = score_case(truth[None], prediction[None], spacing).strict
    assert strict["dice"] == pytest.approx(binary.dc(prediction, truth))
    assert strict["hd95_mm"] == pytest.approx(binary.hd95(prediction, truth, spacing))


def test_misses_are_free_in_the_paper_protocol_and_not_in_the_strict_one():
    scores = score_case(square(5, 5, None, None), square(5, None, 5, None), (0.5, 0.25))
    assert (scores.paper["dice"], scores.paper["hd95_mm"]) == (1, 0)
    strict = scores.strict
    assert (strict["missed_frames"], strict["spurious_frames"], strict["frames_scored"]) == (1, 1, 3)
    assert (strict["dice"], strict["surface_dice"], strict["volume_dice"]) == pytest.approx((1 / 3, 1 / 3, 0.5))
    assert strict["hd95_mm"] == pytest.approx(2 / 3 * math.hypot(20, 15))


def test_a_wholly_missed_case_lowers_the_strict_summary():
    cases = [score_case(square(5), square(left), (1, 1)) for left in (5, None)]
    summary = summarise([*cases, score_case(square(None), square(None), (1, 1))])
    assert (summary["paper"]["dice"], summary["paper"]["cases_scored"]) == (1, 1)
    assert (summary["strict"]["dice"], summary["strict"]["cases_scored"]) == (0.5, 2)


def test_millimetres_are_not_averaged_over_some_cases_only():
    summary = summarise([score_case(square(5), square(7), spacing) for spacing in ((1, 1), None)])["strict"]
    assert (summary["hd95_mm"], summary["hd95_px"]) == (None, 2)


def test_surface_dice_has_a_one_millimetre_tolerance():
    near, far = (score_case(square(5), square(9), (step, step)).strict["surface_dice"] for step in (0.25, 0.5))
    assert far < near == 1


def test_hard_region_error_counts_only_where_readers_disagree():
    assert score_case(square(10), square(11), None, [square(14)]).strict["hard_region_error"] == 0.25
    assert score_case(square(10), square(11), None).strict["hard_region_error"] is None


def test_volume_agreement():
    agreement = volume_agreement([(50, 52), (40, 38), (20, 23)])
    assert (agreement["cases"], agreement["bias_ml"]) == (3, 1)
    assert agreement["limits_of_agreement_ml"] == pytest.approx([1 - 1.96 * 7**0.5, 1 + 1.96 * 7**0.5])
