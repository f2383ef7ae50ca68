"""Every 3-D output, read back by other software: the same volume, in the same place."""

import re
import subprocess
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import trimesh

from microseg_monai import find_scans, read_scan, segment_all
from microseg_monai.components import LoadScand, ScanConvertd
from microseg_monai.components.axes import to_host
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.reports.case_folder import CaseFolder
from microseg_monai.results import Result
from tests.helpers import PROFILE, load_nifti, program, save_series
from tests.test_measuring import TRUE_ML, ellipsoid

CENTRE = np.array([11, 29, 20])
MODEL = {"network": "LiteNet", "weights_sha256": "0" * 64, "trained_on_phantoms": False, "notice": None}
RUN = {"runtime": "none", "precision": "none", "device": "none", "frames_inferred": 0}
SITES = {
    "right and head": (PROFILE, [1, 1, 1]),
    "left and feet": ({"positive_angles_towards": "left", "columns_towards": "feet"}, [-1, 1, -1]),
}


def written(folder, directions):
    datasets = list(phantom_datasets(ellipsoid(CENTRE)[0]))
    for dataset in datasets:
        dataset.SpecificCharacterSet, dataset.PatientName = "ISO_IR 100", "Müstermann^Test"
        with pydicom.config.disable_value_validation():
            dataset.PatientBirthDate, dataset.PatientSex, dataset.StudyTime = "00000000", "Male", "10:11:12"
        dataset.FrameOfReferenceUID = "1.2.826.0.1.3680043.8.498.1"
    scan = read_scan(save_series(folder / "sweep", datasets[::-1]), geometry="fan", **directions)
    mask = np.zeros_like(scan.frames)
    mask[:, :300] = scan.frames[:, :300] == 200
    return CaseFolder(folder / "case").write(Result(scan, mask, np.zeros((len(mask), 8, 8)), MODEL, RUN), {})


@pytest.fixture(scope="module", params=SITES)
def case(request, tmp_path_factory):
    """The case's folder, and where the gland's centre must be in RAS."""
    folder, (directions, signs) = tmp_path_factory.mktemp("case"), SITES[request.param]
    assert written(folder, directions)["volume_ml"] == pytest.approx(TRUE_ML, rel=0.01)
    return folder / "case", CENTRE * signs


def assert_is_the_gland(volume_mm3, centre, expected_centre):
    assert volume_mm3 / 1000 == pytest.approx(TRUE_ML, rel=0.01)
    assert centre == pytest.approx(expected_centre, abs=0.15)


@pytest.mark.parametrize(("name", "threshold"), [("reconstruction.nii.gz", 145), ("reconstruction_mask.nii.gz", 0)])
def test_nifti(case, name, threshold):
    image = nibabel.load(case[0] / name)
    voxels = np.argwhere(np.asarray(image.dataobj) > threshold)
    centre = nibabel.affines.apply_affine(image.affine, voxels.mean(axis=0))
    assert_is_the_gland(len(voxels) * np.prod(image.header.get_zooms()), centre, case[1])


def test_the_mesh_is_closed_and_faces_outward(case):
    mesh = trimesh.load(case[0] / "gland.stl")
    assert mesh.is_watertight
    assert_is_the_gland(mesh.volume, mesh.center_mass, case[1])


def test_the_dicom_series_through_itk(case):
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(case[0] / "dicom" / "series")))
    voxels = np.argwhere(sitk.GetArrayFromImage(image) > 145)
    lps = image.TransformContinuousIndexToPhysicalPoint(voxels.mean(axis=0)[::-1].tolist())
    assert_is_the_gland(len(voxels) * np.prod(image.GetSpacing()), np.multiply(lps, [-1, -1, 1]), case[1])


def test_the_seg_through_dcmtk(case, tmp_path):
    command = [program("dcmdump"), "+L", "+W", tmp_path, case[0] / "dicom" / "seg.dcm"]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def values(keyword):
        return np.array([text.split("\\") for text in re.findall(rf"\[?([-\d.\\]+)\]? +#.* {keyword}\n", dump)], float)

    corners, (spacing,), (axes,) = (
        values("ImagePositionPatient"),
        values("PixelSpacing"),
        values("ImageOrientationPatient"),
    )
    shape = len(corners), int(values("Rows").item()), int(values("Columns").item())
    bits = np.unpackbits(np.fromfile(next(tmp_path.iterdir()), np.uint8), bitorder="little")
    frame, row, column = np.nonzero(bits[: np.prod(shape)].reshape(shape))
    lps = corners[frame].mean(axis=0) + column.mean() * spacing[1] * axes[:3] + row.mean() * spacing[0] * axes[3:]
    assert_is_the_gland(len(frame) * spacing.prod() * values("SliceThickness").item(), lps * [-1, -1, 1], case[1])


def assert_valid_dicom(path):
    checked = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace")
    assert [line for line in checked.stderr.splitlines() if "Error" in line] == []
    assert checked.returncode == 0


def reported_ml(path):
    dump = subprocess.run([program("dsrdump"), path], capture_output=True, text=True, check=True).stdout
    return float(re.search(r'"Volume"\)="([\d.]+)" \(mL', dump)[1])


def test_the_report_through_dcmtk(case):
    assert reported_ml(case[0] / "dicom" / "sr.dcm") == pytest.approx(TRUE_ML, rel=0.01)


@pytest.mark.parametrize("name", ["seg.dcm", "sr.dcm", "series/0050.dcm"])
def test_dicom_is_valid_and_filed_with_its_source(case, name):
    assert_valid_dicom(case[0] / "dicom" / name)
    ours, source = pydicom.dcmread(case[0] / "dicom" / name), pydicom.dcmread(case[0].parent / "sweep" / "0000.dcm")
    assert all(ours.get(tag) == source.get(tag) for tag in ("PatientName", "PatientID", "StudyInstanceUID"))
    assert ours.get("FrameOfReferenceUID") != source.FrameOfReferenceUID


def test_without_both_directions_nothing_claims_the_patients_axes(tmp_path):
    summary = written(tmp_path, {"positive_angles_towards": "left"})
    folder = tmp_path / "case"
    assert summary["axes"] == "probe axes" and "--profile" in summary["dicom_note"]
    assert b"probe axes" in nibabel.load(folder / "reconstruction.nii.gz").header["descrip"].item()
    assert b"probe axes" in (folder / "gland.stl").read_bytes()[:80]
    assert trimesh.load(folder / "gland.stl").center_mass == pytest.approx(CENTRE, abs=0.15)
    assert sorted(path.name for path in (folder / "dicom").iterdir()) == ["seg.dcm", "sr.dcm"]
    assert "FrameOfReferenceUID" not in pydicom.dcmread(folder / "dicom" / "seg.dcm")
    assert_valid_dicom(folder / "dicom" / "sr.dcm")
    assert reported_ml(folder / "dicom" / "sr.dcm") == pytest.approx(TRUE_ML, rel=0.01)


@pytest.mark.parametrize("is_cine", [False, True])
def test_a_seg_on_the_source_frames_names_each_of_them(is_cine, model, phantom, tmp_path):
    scan = replace(phantom.scan, frames=phantom.scan.frames[:, :239, :341])  # frames that end within a byte
    datasets = list(phantom_datasets(scan))[::-1]
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber = number
    if is_cine:
        datasets[0].SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
        datasets[0].set_pixel_data(scan.frames[::-1].copy(), "MONOCHROME2", 8)
        del datasets[1:]
    source, angles = save_series(tmp_path / "sweep", datasets), {"angles": scan.angles[::-1].tolist()}
    (folder,) = segment_all(source, model, tmp_path / "out", geometry=angles)
    assert_valid_dicom(folder / "dicom" / "seg.dcm")
    seg, uids = pydicom.dcmread(folder / "dicom" / "seg.dcm"), [dataset.SOPInstanceUID for dataset in datasets]
    found = np.zeros_like(scan.frames)
    for pixels, group in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        (named,) = group.DerivationImageSequence[0].SourceImageSequence
        found[uids.index(named.ReferencedSOPInstanceUID) + named.get("ReferencedFrameNumber", 1) - 1] = pixels
    assert found.any() and np.array_equal(found[::-1], load_nifti(folder / "mask.nii.gz"))


@pytest.mark.parametrize("kind", ["1.2.840.10008.5.1.4.1.1.6", "2.25.7"], ids=["retired", "private"])
def test_a_source_of_an_unusual_class_is_named_as_it_is(kind, model, phantom, tmp_path):
    datasets = list(phantom_datasets(phantom.scan))
    for dataset in datasets:
        dataset.SOPClassUID, dataset.LossyImageCompression = kind, "01"
    (folder,) = segment_all(save_series(tmp_path / "sweep", datasets), model, tmp_path, geometry={"geometry": "fan"})
    report, seg = (pydicom.dcmread(folder / "dicom" / name) for name in ("sr.dcm", "seg.dcm"))
    named = {tag.value for each in (report, seg) for tag in each.iterall() if tag.keyword == "ReferencedSOPClassUID"}
    assert named == {kind} and seg.LossyImageCompression == "01"


def test_our_reconstruction_is_no_scan_when_a_pacs_returns_it(case):
    assert find_scans(case[0] / "dicom") == []


def test_the_transform_with_the_probe_on_top():
    scan, mask = ellipsoid(CENTRE)
    scan = replace(scan, frames=scan.frames[:, ::-1], geometry=replace(scan.geometry, probe_side="top"))
    data = LoadScand()({"image": scan}) | {"pred": to_host(mask[:, ::-1])}
    converted = ScanConvertd(["image", "pred"], voxel_mm=0.5)(data)
    voxels = np.argwhere(converted["pred"][0].numpy())
    centre = nibabel.affines.apply_affine(converted["pred"].affine.numpy(), voxels.mean(axis=0))
    assert converted["image"].shape == converted["pred"].shape
    assert_is_the_gland(len(voxels) * 0.5**3, centre, CENTRE)
