import cv2
import numpy as np
import pytest
import torch

from microseg_monai.components import HardRegiond, LabelScalesd, RandUltrasoundd, RandWindowd
from microseg_monai.losses import AGBCELoss
from microseg_monai.resizing import Sampling, two_views
from tests.reference import standin

SIDES = (224, 112, 56, 28)
REFERENCE = np.load(standin.HERE / "loss.npz")


def scales(name):
    return [torch.from_numpy(REFERENCE[f"{name}_{side}"])[:, None].float() for side in SIDES]


def test_hard_regions_and_the_loss_match_the_authors():
    targets = HardRegiond()({"label": scales("expert"), "non_expert": scales("non_expert")})
    assert all(map(torch.equal, targets["hard"], scales("hard")))
    expected = [float(REFERENCE[f"loss_{side}"]) for side in SIDES]
    for index, logits in enumerate(scales("logits")):
        one_scale = {key: value[index:] for key, value in targets.items()}
        assert AGBCELoss()(logits, one_scale) == pytest.approx(expected[index], rel=1e-3)
    assert AGBCELoss()(scales("logits"), targets) == pytest.approx(sum(expected), rel=1e-3)


def test_one_sample_without_a_second_reader_has_nothing_hard():
    label = scales("expert")[0][0]
    assert not HardRegiond()({"label": label})["hard"].any()
    assert HardRegiond()({"label": label, "non_expert": 1 - label})["hard"].shape == label.shape


def test_extreme_logits_give_a_finite_loss():
    label = scales("expert")[0]
    assert AGBCELoss(dice_weight=1)(1e4 * (0.5 - label).bfloat16(), {"label": [label], "hard": [label]}).isfinite()


def test_the_papers_training_input_is_two_bilinear_resizes():
    frame = standin.standin_native_frame()
    expected = cv2.resize(cv2.resize(frame / 254, (686, 481)), (224, 224))
    assert np.allclose(Sampling("halved").frames(torch.from_numpy(frame)[None, None])[0, 0], expected, atol=1e-4)


def test_the_papers_masks_keep_only_covered_pixels():
    mask = cv2.circle(np.zeros((962, 1372), np.uint8), (700, 500), 300, 1, -1)
    hard, soft = (Sampling(method).masks(torch.from_numpy(mask)[None, None]) for method in ("halved", "antialiased"))
    assert soft.mean() == pytest.approx(mask.mean(), rel=1e-3)
    assert hard.mean() < mask.mean()
    smallest = LabelScalesd("label")({"label": hard})["label"][3][0, 0]
    assert np.array_equal(smallest, cv2.resize(hard[0, 0].numpy(), (28, 28)).astype(np.uint8))


@pytest.mark.parametrize("transform", [RandUltrasoundd(gain=1, speckle=0), RandWindowd(100)])
def test_augmentation_moves_image_and_masks_together(transform):
    label = scales("expert")[0]
    moved = transform({"image": label, "label": label, "non_expert": label})
    assert moved["label"].shape != label.shape or not torch.equal(moved["label"], label)
    assert torch.allclose(moved["image"], moved["label"], atol=1e-5)
    assert torch.equal(moved["label"], moved["non_expert"])


def test_the_second_view_is_put_back_in_place():
    blob = torch.nn.functional.avg_pool2d(scales("expert")[0], 15, 1, 7)
    assert torch.allclose(two_views(blob, lambda frames: frames)[..., 4:-4, 4:-4], blob[..., 4:-4, 4:-4], atol=0.02)
