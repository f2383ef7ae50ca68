"""Whatever form a sweep is stored in, it gives the same grey frames."""

import io
import shutil
import subprocess
from copy import deepcopy

import numpy as np
import pydicom
import pytest
from monai.transforms import LoadImage
from PIL import Image
from pydicom import uid
from pydicom.fileset import FileSet
from pydicom.pixels import convert_color_space

from microseg_monai import MicrosegError, find_scans, read_scan
from microseg_monai.components import SweepReader
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.io.search import search
from tests.helpers import fan, microseg, noise, program, real_data, save_series

FRAMES = noise((5, 48, 64))
ANGLES = [-8, -3.5, 0, 0.25, 4]


def series(frames=FRAMES, **tags):
    datasets = list(phantom_datasets(fan(frames, ANGLES, (0.1, 0.2))))
    for dataset in datasets:
        dataset.update({"Manufacturer": "Exact Imaging"} | tags)
    return datasets


def repainted(paint, photometric, bits, **tags):
    datasets = series()
    for dataset, frame in zip(datasets, FRAMES, strict=True):
        dataset.set_pixel_data(paint(frame), photometric, bits)
        dataset.update(tags)
    return datasets


def rgb(frames):
    return np.repeat(frames[..., None], 3, axis=-1)


def palette():
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (np.arange(256, dtype="<u2")[::-1] * 257).tobytes()
    return repainted(np.invert, "PALETTE COLOR", 8, **tags)


TWINS = {
    "RGB": series,
    "grey": lambda: repainted(np.copy, "MONOCHROME2", 8),
    "YBR": lambda: repainted(lambda v: convert_color_space(rgb(v), "RGB", "YBR_FULL"), "YBR_FULL", 8),
    "palette": palette,
    "MONOCHROME1": lambda: repainted(np.invert, "MONOCHROME1", 8),
    "MONOCHROME1, 12-bit": lambda: repainted(lambda v: 4095 - v.astype("u2") * 16, "MONOCHROME1", 12),
    "16-bit": lambda: repainted(lambda v: v.astype("u2") * 257, "MONOCHROME2", 16),
    "rescaled": lambda: repainted(
        lambda v: v.astype("i2") * 4 - 400, "MONOCHROME2", 16, RescaleSlope=0.25, RescaleIntercept=100
    ),
    "11-bit": lambda: repainted(lambda v: v.astype("u2") * 8, "MONOCHROME2", 11),
    "rescaled out of range": lambda: repainted(np.copy, "MONOCHROME2", 8, RescaleSlope=2, RescaleIntercept=-1024),
    "identity rescale": lambda: repainted(np.copy, "MONOCHROME2", 8, RescaleSlope=1, RescaleIntercept=0),
}


@pytest.mark.parametrize("twin", TWINS)
def test_every_pixel_form_equals_its_plain_twin(twin, tmp_path):
    scan = read_scan(save_series(tmp_path, TWINS[twin]()))
    assert np.array_equal(scan.frames, FRAMES)
    assert (scan.spacing, scan.angles.tolist()) == ((0.1, 0.2), ANGLES)


@pytest.mark.parametrize("twin", ["RGB", "grey"])
@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_lossless_compression(syntax, twin, tmp_path):
    datasets = TWINS[twin]()
    for dataset in datasets:
        dataset.compress(syntax)
    assert np.array_equal(read_scan(save_series(tmp_path, datasets)).frames, FRAMES)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_planar_tag_left_from_before_compression(syntax, tmp_path):
    datasets = series()
    for dataset in datasets:
        dataset.compress(syntax)
        dataset.PlanarConfiguration = 1
    assert np.array_equal(read_scan(save_series(tmp_path, datasets)).frames, FRAMES)


@pytest.mark.parametrize("command", ["dcmcjpeg", "dcmcjpeg +ee", "dcmcjpls", "dcmcrle"])
def test_a_truncated_compressed_frame_is_not_made_up(command, tmp_path):
    name, *options = command.split()
    path = save_series(tmp_path, TWINS["grey"]()) / "0002.dcm"
    subprocess.run([program(name), *options, path, path], check=True)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(MicrosegError, match=r"0002\.dcm: is truncated"):
        read_scan(tmp_path)


@pytest.mark.filterwarnings("ignore:Expected ..plicit VR")
@pytest.mark.parametrize("implicit", [False, True])
def test_an_encoding_that_is_declared_wrongly(implicit, tmp_path):
    dataset = series()[0]
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
    dataset.preamble = bytes(128)
    pydicom.dcmwrite(tmp_path / "frame", dataset, implicit_vr=implicit, little_endian=True, force_encoding=True)
    assert np.array_equal(read_scan(tmp_path).frames, FRAMES[:1])


def test_pixels_that_do_not_fit_their_header_are_refused(tmp_path):
    uncounted, decompressed = series()[0], TWINS["YBR"]()[0]
    uncounted.set_pixel_data(FRAMES, "MONOCHROME2", 8)
    del uncounted.NumberOfFrames
    decompressed.PhotometricInterpretation = "YBR_FULL_422"
    for dataset in (uncounted, decompressed):
        with pytest.raises(MicrosegError, match=r"0000\.dcm: has [\d,]+ bytes of pixels"):
            read_scan(save_series(tmp_path, [dataset]))


def test_an_uncompressed_cine_with_halved_colour(tmp_path):
    cine, pairs = series(PhotometricInterpretation="YBR_FULL_422", NumberOfFrames=5)[0], FRAMES.reshape(-1, 2)
    cine.PixelData = np.hstack([pairs, np.full_like(pairs, 128)]).tobytes()
    assert np.array_equal(read_scan(save_series(tmp_path, [cine])).frames, FRAMES)


def test_a_malformed_geometry_tag_costs_only_the_volume(tmp_path):
    scan = read_scan(save_series(tmp_path, series(PixelSpacing=0.1)))
    assert scan.spacing is None and "PixelSpacing is missing or malformed" in scan.geometry.notes[0]
    assert read_scan(tmp_path, spacing=0.1).spacing == (0.1, 0.1)


@pytest.mark.parametrize("twin", ["RGB", "16-bit"])
@pytest.mark.parametrize("command", ["dcmcjpeg", "dcmconv +ti", "dcmconv +tb", "dcmconv +td", "dcmconv +ti -F"])
def test_lossless_jpeg_and_old_encodings_from_another_writer(command, twin, tmp_path):
    name, *options = command.split()
    for path in save_series(tmp_path, TWINS[twin]()).iterdir():
        subprocess.run([program(name), *options, path, path], check=True)
    assert np.array_equal(read_scan(tmp_path).frames, FRAMES)


@pytest.mark.parametrize("marker", [b"", b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01"], ids=["JFIF", "Adobe"])
def test_baseline_jpeg_of_a_tinted_image(marker, tmp_path):
    datasets, grey = series(PhotometricInterpretation="YBR_FULL_422"), FRAMES // 2 + 60
    for dataset, frame in zip(datasets, grey, strict=True):
        tinted = Image.merge("YCbCr", [Image.fromarray(frame), *(Image.new("L", (64, 48), c) for c in (110, 150))])
        tinted.save(jpeg := io.BytesIO(), "JPEG", quality=100, subsampling=1)
        dataset.PixelData = pydicom.encaps.encapsulate([jpeg.getvalue()[:20] + marker + jpeg.getvalue()[20:]])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    assert np.abs(read_scan(save_series(tmp_path, datasets)).frames - grey.astype(int)).max() <= 2


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("shape", [(3, 8, 12), (5, 8, 3)])
def test_a_cines_axes_come_from_its_tags(shape, colour, tmp_path):
    frames, cine = noise(shape), series()[0]
    cine.set_pixel_data(rgb(frames) if colour else frames, "RGB" if colour else "MONOCHROME2", 8)
    assert np.array_equal(read_scan(save_series(tmp_path, [cine])).frames, frames)


def test_a_cine_with_an_angle_per_frame(tmp_path):
    cine = series()[0]
    cine.set_pixel_data(FRAMES[::-1], "MONOCHROME2", 8)
    cine.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in ANGLES]
    for group, angle in zip(cine.PerFrameFunctionalGroupsSequence, ANGLES[::-1], strict=True):
        group.PlanePositionSequence = [pydicom.Dataset()]
        group.PlanePositionSequence[0].ImagePositionPatient = [0, 0, angle]
    scan = read_scan(save_series(tmp_path, [cine]))
    assert np.array_equal(scan.frames, FRAMES) and scan.angles.tolist() == ANGLES


@pytest.mark.parametrize("zipped", [False, True])
def test_an_untidy_export(zipped, tmp_path):
    datasets = series(InstanceNumber=1)
    folder = tmp_path / "export"
    save_series(folder / "DICOM" / "A", [datasets[3], datasets[0]], "IM{}")
    save_series(folder / "DICOM" / "B", [datasets[4], datasets[2], datasets[1]], "1.2.3.{}")
    (folder / "Thumbs.db").write_bytes(b"\xd0\xcf" * 100)
    (folder / "DICOM" / "._IM0.dcm").write_bytes(b"\0\5\26\7")
    FileSet().write(folder)
    path = shutil.make_archive(tmp_path / "export", "zip", folder) if zipped else folder
    assert search(path).skipped == 3
    assert np.array_equal(read_scan(path).frames, FRAMES)


def test_series_and_patients_are_never_mixed(tmp_path):
    other_patient = deepcopy(series(PatientID="other"))
    save_series(tmp_path, [*series(), *series(FRAMES // 2), *other_patient])
    scans = [read_scan(source) for source in find_scans(tmp_path)]
    assert [len(scan.frames) for scan in scans] == [5, 5, 5]
    assert np.array_equal(scans[1].frames, FRAMES // 2)


@pytest.mark.parametrize("keep", [0, 100, 140, 300, 500, 700, -2000, -1])
def test_a_truncated_frame_is_named_and_never_dropped(keep, tmp_path):
    path = save_series(tmp_path, series()) / "0002.dcm"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(MicrosegError, match=r"0002\.dcm"):
        read_scan(tmp_path)


def test_an_empty_frame_without_a_suffix_is_no_stray(tmp_path):
    (save_series(tmp_path, series(), "IM{}") / "IM3").write_bytes(b"")
    with pytest.raises(MicrosegError, match="IM3: is empty"):
        read_scan(tmp_path)


def test_a_snapshot_among_the_frames_is_no_case(tmp_path):
    Image.fromarray(FRAMES[0]).save(save_series(tmp_path, series()) / "Surname_19510203.jpg")
    assert (len(search(tmp_path).scans), search(tmp_path).skipped) == (1, 1)


def test_a_ct_series_is_refused(tmp_path):
    with pytest.raises(MicrosegError, match="is a CT series"):
        read_scan(save_series(tmp_path, series(Modality="CT")))


@pytest.mark.parametrize(
    ("name", "shape", "spacing"),
    [
        ("OBXXXX1A.dcm", (1, 600, 800), 0.2623),
        ("OBXXXX1A_rle_2frame.dcm", (2, 600, 800), 0.2623),
        ("examples_ybr_color.dcm", (30, 240, 320), None),
        ("US1_J2KR.dcm", (1, 480, 640), None),
    ],
)
def test_real_scanner_files(name, shape, spacing):
    scan = read_scan(real_data("us-dicom") / name)
    assert scan.frames.shape == shape and scan.frames.std() > 10
    assert scan.spacing == (spacing and pytest.approx((spacing, spacing), abs=5e-5))
    assert scan.geometry.kind == "unknown"


def test_monai_loads_a_sweep_through_our_reader(tmp_path):
    image = LoadImage(SweepReader(), dtype=None, ensure_channel_first=True)(save_series(tmp_path, series()[::-1]))
    assert np.array_equal(image[0].numpy().T, FRAMES)
    assert image.meta["positions"].tolist() == ANGLES


def test_inspect_says_where_geometry_came_from(tmp_path):
    printed = microseg("inspect", *save_series(tmp_path, series()).iterdir(), "--probe-radius", 11)
    assert "-8 to 4  [DICOM SliceLocation]" in printed
    assert "11.0  [option]" in printed and "Scans read: 1." in printed
