"""MONAI Label imports pydicom-seg, which asks for a module that pydicom 3 has merged into `uid`."""

import sys

import pydicom.uid

sys.modules.setdefault("pydicom._storage_sopclass_uids", pydicom.uid)
