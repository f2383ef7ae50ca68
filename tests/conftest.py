import logging

import pytest
import torch

from microseg_monai import train
from microseg_monai.io.dicom.phantom_series import phantom_datasets
from microseg_monai.phantom import Ellipsoid, make_phantom
from microseg_monai.workflows.demo import write_phantom_case
from tests.helpers import SMALL_LITE, save_series


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MICROSEG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MICROSEG_PROFILE", raising=False)
        yield


@pytest.fixture(autouse=True)
def own_logging():
    """The command line points logging at a stream that ends with its test."""
    yield
    logging.basicConfig(handlers=[logging.NullHandler()], force=True)


@pytest.fixture(scope="session")
def phantom_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    for seed in range(10):
        write_phantom_case(folder / ("train" if seed < 8 else "test"), make_phantom(seed, frames=18))
    return folder


@pytest.fixture(scope="session")
def model(phantom_data, tmp_path_factory):
    """A narrow lite network that has really learned the phantoms."""
    return train(phantom_data, tmp_path_factory.mktemp("model"), "lite", epochs=14, **SMALL_LITE)


@pytest.fixture(scope="session")
def phantom():
    """Off the midline and tilted, so that no mirror image of it equals it."""
    return make_phantom(50, frames=48, gland=Ellipsoid((4, 31, 27), (20, 15, 18), (5, 8, -6)))


@pytest.fixture(scope="session")
def sweep(phantom, tmp_path_factory):
    """The phantom as DICOM, with a patient's identity in its tags and its path."""
    datasets = list(phantom_datasets(phantom.scan))
    for dataset in datasets:
        dataset.SpecificCharacterSet, dataset.Manufacturer = "ISO_IR 100", "Exact Imaging"
        dataset.PatientName, dataset.PatientID, dataset.PatientBirthDate = "Müstermann^Test", "MRN7654321", "19510203"
    return save_series(tmp_path_factory.mktemp("dicom") / "Müstermann_MRN7654321", datasets[::-1])


@pytest.fixture
def tiny_data(tmp_path):
    for seed in range(3):
        write_phantom_case(tmp_path / "data", make_phantom(seed, frames=4, shape=(60, 86)))
    return tmp_path / "data"
