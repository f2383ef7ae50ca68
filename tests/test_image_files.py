"""NIfTI, NRRD, MetaImage and pictures: as scans and as masks."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from microseg_monai import MicrosegError, find_scans, read_scan
from microseg_monai.io.masks import read_mask, write_mask
from tests.helpers import load_nifti, noise, save_nifti

FRAMES = noise()
MASK = (FRAMES > 128).astype(np.uint8)
SHEARED = np.array([[0.2, 0, 0.3, 5], [0, -0.1, 0.2, -7], [0, 0, 2, 11], [0, 0, 0, 1]])


def save_itk(path, frames, origin=(3, 4, 5), vector=False, **tags):
    image = sitk.GetImageFromArray(frames, isVector=vector)
    image.SetSpacing((0.2, 0.1, 2))
    image.SetOrigin(origin)
    for key, value in tags.items():
        image.SetMetaData(key, str(value))
    sitk.WriteImage(image, path)
    return path


def test_the_public_layout_has_columns_first_and_no_spacing(tmp_path):
    scan = read_scan(save_nifti(tmp_path / "microUS_train_01.nii.gz", FRAMES))
    assert np.array_equal(scan.frames, FRAMES)
    assert (scan.name, scan.spacing, scan.angles) == ("microUS_train_01", None, None)


@pytest.mark.parametrize("frames", [FRAMES, FRAMES[0], FRAMES[None]], ids=["3-D", "2-D", "trailing axis"])
def test_a_mask_gets_the_exact_nifti_grid(frames, tmp_path):
    scan = read_scan(save_nifti(tmp_path / "scan.nii", frames, SHEARED))
    assert scan.spacing == (0.1, 0.2)
    write_mask(tmp_path, (scan.frames > 128).view(np.uint8), scan)
    assert np.array_equal(nibabel.load(tmp_path / "mask.nii.gz").affine, nibabel.load(tmp_path / "scan.nii").affine)
    assert np.array_equal(load_nifti(tmp_path / "mask.nii.gz"), frames > 128)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_mask_gets_the_exact_itk_grid(suffix, tmp_path):
    scan = read_scan(save_itk(tmp_path / f"scan{suffix}", FRAMES))
    assert np.array_equal(scan.frames, FRAMES) and scan.spacing == (0.1, 0.2)
    write_mask(tmp_path, MASK, scan)
    written = sitk.ReadImage(tmp_path / "mask.nii.gz")
    assert (*written.GetOrigin(), *written.GetSpacing()) == pytest.approx((3, 4, 5, 0.2, 0.1, 2))
    assert written.GetDirection() == pytest.approx(np.eye(3).ravel())
    assert np.array_equal(read_mask(tmp_path / "mask.nii.gz", scan), MASK)


@pytest.mark.parametrize(
    "widen",
    [
        lambda v: (v / 255).astype(np.float32),
        lambda v: v.astype(np.float64),
        lambda v: v.astype(np.int16),
        lambda v: v.astype(np.uint16) * 16,
        lambda v: np.rint(v * (4095 / 255)).astype(np.uint16),
        lambda v: v.astype(np.uint16) * 257,
    ],
)
def test_other_ranges_equal_their_8_bit_twin_with_one_scale_per_sweep(widen, tmp_path):
    frames = FRAMES.copy()
    frames[2] //= 20
    assert np.array_equal(read_scan(save_nifti(tmp_path / "wide.nii.gz", widen(frames))).frames, frames)


@pytest.mark.parametrize(("values", "cause"), [(FRAMES * np.nan, "NaN"), (FRAMES - 128.0, "not B-mode")])
def test_values_that_are_no_grey_levels_are_refused(values, cause, tmp_path):
    with pytest.raises(MicrosegError, match=f"odd.nii.*{cause}"):
        read_scan(save_nifti(tmp_path / "odd.nii", values))


@pytest.mark.parametrize("name", ["cut.nii", "cut.nii.gz", "cut.mha", "cut.nrrd", "cut.png"])
def test_a_truncated_file_is_named(name, tmp_path):
    path = tmp_path / name
    sitk.WriteImage(sitk.GetImageFromArray(FRAMES[0]), path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(MicrosegError, match=name):
        read_scan(path)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P"])
def test_pictures_and_their_masks_in_any_mode(mode, tmp_path):
    Image.fromarray(FRAMES[0]).convert(mode).save(tmp_path / "frame.png")
    scan = read_scan(tmp_path / "frame.png")
    assert np.array_equal(scan.frames, FRAMES[:1])
    for white in (1, 255):
        Image.fromarray(MASK[0] * white).convert(mode).save(tmp_path / "mask.png")
        assert np.array_equal(read_mask(tmp_path / "mask.png", scan), MASK[:1])


@pytest.mark.parametrize(("palette", "gland"), [([0, 0, 0, 128, 0, 0], 1), ([255, 255, 255, 0, 0, 0], 0)])
def test_black_is_background_in_a_palette(palette, gland, tmp_path):
    picture = Image.fromarray(MASK[0])
    picture.putpalette(palette)
    picture.save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", read_scan(FRAMES[0]))[0], MASK[0] == gland)


def test_further_labels_are_refused_unless_one_is_chosen(tmp_path):
    scan, path = read_scan(FRAMES), save_nifti(tmp_path / "labels.nii", FRAMES % 3)
    with pytest.raises(MicrosegError, match=r"labels.nii.*\(1, 2\).*--label"):
        read_mask(path, scan)
    assert np.array_equal(read_mask(path, scan, "2"), FRAMES % 3 == 2)


def test_a_cropped_layered_slicer_segmentation(tmp_path):
    scan = read_scan(save_itk(tmp_path / "scan.nrrd", FRAMES))
    layers = np.stack([1 - MASK, 3 * MASK], axis=-1)[1:4, 5:20, 10:30]
    tags = {"Segment0_Name": "Bladder", "Segment0_Layer": 0, "Segment0_LabelValue": 1}
    tags |= {"Segment1_Name": "Prostate", "Segment1_Layer": 1, "Segment1_LabelValue": 3}
    path = save_itk(tmp_path / "edit.seg.nrrd", layers, (3 + 10 * 0.2, 4 + 5 * 0.1, 5 + 2), vector=True, **tags)
    with pytest.raises(MicrosegError, match="Bladder, Prostate"):
        read_mask(path, scan)
    expected = np.zeros_like(MASK)
    expected[1:4, 5:20, 10:30] = MASK[1:4, 5:20, 10:30]
    assert np.array_equal(read_mask(path, scan, "prostate"), expected)
    only_bladder = save_itk(tmp_path / "bladder.seg.nrrd", layers * np.uint8([1, 0]), vector=True, **tags)
    with pytest.raises(MicrosegError, match="Bladder, Prostate"):
        read_mask(only_bladder, scan)


def test_a_mask_on_a_mirrored_grid_is_refused(tmp_path):
    scan = read_scan(save_nifti(tmp_path / "scan.nii", FRAMES, SHEARED))
    with pytest.raises(MicrosegError, match=r"mirrored.nii.*grid"):
        read_mask(save_nifti(tmp_path / "mirrored.nii", MASK, SHEARED * [-1, 1, 1, 1]), scan)


def test_a_mask_stays_on_its_files_grid_when_angles_reorder_the_frames(tmp_path):
    scan = read_scan(save_nifti(tmp_path / "scan.nii", FRAMES), angles=[4, -2, 9, 0, 1])
    assert np.array_equal(scan.frames, FRAMES[[1, 3, 4, 0, 2]])
    mask = read_mask(save_nifti(tmp_path / "drawn.nii", MASK), scan)
    assert np.array_equal(mask, scan.frames > 128)
    write_mask(tmp_path, mask, scan)
    assert np.array_equal(load_nifti(tmp_path / "mask.nii.gz"), MASK)


def test_read_scan_refuses_a_folder_of_several(tmp_path):
    for name in ("a.nii", "deeper/b.nii.gz", "._a.nii"):
        save_nifti(tmp_path / name, FRAMES)
    assert [scan.name for scan in find_scans(tmp_path)] == ["a", "b"]
    with pytest.raises(MicrosegError, match="holds 2 scans"):
        read_scan(tmp_path)


def test_a_mask_whose_frames_slicer_has_reversed(tmp_path):
    left_handed, mask = np.diag([0.2, -0.3, 2, 1]), noise() // 200
    scan = read_scan(save_nifti(tmp_path / "scan.nii", noise(), left_handed))
    reversed_grid = left_handed @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, len(mask) - 1], [0, 0, 0, 1]]
    assert np.array_equal(read_mask(save_nifti(tmp_path / "mask.nii", mask[::-1], reversed_grid), scan), mask)


@pytest.mark.parametrize("count", [3, 5])
def test_a_slicer_sequence_is_not_taken_for_colours(count, tmp_path):
    header = f"NRRD0005\ntype: uint8\ndimension: 4\nsizes: 36 24 1 {count}\nkinds: domain domain domain list\n"
    (tmp_path / "cine.seq.nrrd").write_bytes(f"{header}encoding: raw\n\n".encode() + FRAMES[:count].tobytes())
    with pytest.raises(MicrosegError, match=f"cine.seq.nrrd: is a sequence of {count} images"):
        read_scan(tmp_path / "cine.seq.nrrd")


@pytest.mark.parametrize(("unit", "spacing"), [("mm", (0.1, 0.2)), ("cm", None)])
def test_a_nrrds_spacing_counts_only_in_millimetres(unit, spacing, tmp_path):
    path = save_itk(tmp_path / "scan.nrrd", FRAMES)
    units = f'space units: "{unit}" "{unit}" "{unit}"\nspace origin'
    path.write_bytes(path.read_bytes().replace(b"space origin", units.encode()))
    assert read_scan(path).spacing == spacing


def test_a_nifti_with_two_spacings_has_none(tmp_path):
    image = nibabel.Nifti1Image(FRAMES.T, np.diag([0.2, 0.2, 1, 1]))
    image.set_qform(np.diag([0.1, 0.1, 1, 1]), "scanner")
    nibabel.save(image, tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    assert scan.spacing is None and "disagree" in scan.geometry.notes[0]


def test_a_nifti_without_a_place_takes_masks_from_either_library(tmp_path):
    image = nibabel.Nifti1Image(FRAMES.T, None)
    image.header.set_zooms((0.2, 0.1, 2))
    nibabel.save(image, path := tmp_path / "scan.nii")
    scan, drawn = read_scan(path), sitk.GetImageFromArray(MASK)
    assert scan.spacing == (0.1, 0.2)
    drawn.CopyInformation(sitk.ReadImage(path))
    sitk.WriteImage(drawn, tmp_path / "itk.nii")
    for mask in (tmp_path / "itk.nii", save_nifti(tmp_path / "nibabel.nii", MASK, nibabel.load(path).affine)):
        assert np.array_equal(read_mask(mask, scan), MASK)
    cropped = drawn[4:, :, :]
    cropped.SetMetaData("Segment0_Name", "Prostate")
    sitk.WriteImage(cropped, tmp_path / "cropped.seg.nrrd")
    assert np.array_equal(read_mask(tmp_path / "cropped.seg.nrrd", scan)[..., 4:], MASK[..., 4:])


def test_labels_that_nibabel_has_scaled(tmp_path):
    nibabel.save(nibabel.Nifti1Image(FRAMES.T % 3.0, np.eye(4), dtype=np.uint8), tmp_path / "labels.nii")
    assert np.array_equal(read_mask(tmp_path / "labels.nii", read_scan(FRAMES), 1), FRAMES % 3 == 1)


def test_a_gland_in_black_is_read_on_a_clear_layer_and_refused_on_white(tmp_path):
    scan, layer = read_scan(FRAMES[0]), np.zeros((24, 36, 4), np.uint8)
    layer[10:, 5:30, 3] = 255
    Image.fromarray(layer).save(tmp_path / "layer.png")
    assert np.array_equal(read_mask(tmp_path / "layer.png", scan)[0], layer[..., 3] > 0)
    Image.fromarray(~layer[..., 3]).save(tmp_path / "imagej.tif")
    with pytest.raises(MicrosegError, match=r"imagej.tif: seems inverted"):
        read_mask(tmp_path / "imagej.tif", scan)
