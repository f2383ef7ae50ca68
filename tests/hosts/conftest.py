import pytest

from microseg_monai import Segmenter


@pytest.fixture(scope="session")
def exact(model, sweep):
    """What every host must give in float32."""
    return Segmenter(model, precision="fp32").segment(sweep)
