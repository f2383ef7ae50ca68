"""`python -m microseg_monai.label`: MONAI Label's own command, able to start beside pydicom 3."""

import runpy

from microseg_monai.label import make_monailabel_importable

if __name__ == "__main__":
    make_monailabel_importable()
    runpy.run_module("monailabel.main", run_name="__main__")
