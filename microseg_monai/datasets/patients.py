"""Whose scan a case is. A patient on both sides of a split would flatter every score."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from microseg_monai.core.files import short_hash
from microseg_monai.datasets.cases import Case, case_name
from microseg_monai.io.search import glance


def patient_of(case: Case) -> str:
    """As stated, else the name up to the end of its first number: `033_HC` and `033_2HC` are one patient."""
    if case.get("patient") is not None:
        return str(case["patient"]).strip().casefold()
    name = case_name(case).casefold()
    return found[0] if (found := re.match(r"\D*\d+", name)) else name


def name_by_dicom_tags(parts: Sequence[list[Case]]) -> None:
    """States the patients that DICOM tags tell. Cases are one patient's if tags or, within a part, names say so."""
    unstated = [case["image"] for cases in parts for case in cases if "patient" not in case]
    ids = {image: short_hash(tag) for image in unstated if (tag := glance("", Path(image)).patient_id)}
    if len(set(ids.values())) < 2:  # an anonymiser may give everyone the same
        return
    groups, by_name = DisjointSet(ids.values()), [dict[str, str]() for _ in parts]
    for cases, id_of in zip(parts, by_name, strict=True):
        for case in () if unclear_patients(cases) else cases:
            if found := ids.get(case["image"]):
                groups.merge(found, id_of.setdefault(patient_of(case), found))
    for cases, id_of in zip(parts, by_name, strict=True):
        for index, case in enumerate(cases):
            if "patient" not in case and (found := ids.get(case["image"]) or id_of.get(patient_of(case))):
                cases[index] = {**case, "patient": min(groups.subset(found))}


def unclear_patients(cases: Sequence[Case]) -> str:
    """Why names cannot tell these cases' patients, or nothing."""
    images = defaultdict(set)
    for case in cases:
        if "patient" not in case:
            images[case_name(case).casefold()].add(Path(case["image"]))
    if namesakes := next((paths for paths in images.values() if len({path.parent for path in paths}) > 1), None):
        first, second, *_ = sorted(namesakes)
        return f"{first} and {second} have one name, so names do not tell the patients; give the datalist a `patient`"
    return ""
