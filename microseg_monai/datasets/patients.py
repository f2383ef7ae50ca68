"""Whose scan a case is. A patient on both sides of a split would flatter every score."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from microseg_monai.core.files import short_hash
from microseg_monai.datasets.cases import Case, case_name
from microseg_monai.io.search import first_patient_id


def patient_of(case: Case) -> str:
    """As stated, else the name up to the end of its first number: `033_HC` and `033_2HC` are one patient."""
    if case.get("patient") is not None:
        return str(case["patient"]).strip().casefold()
    name = case_name(case).casefold()
    return found[0] if (found := re.match(r"\D*\d+", name)) else name


def name_by_dicom_tags(parts: Sequence[list[Case]]) -> None:
    """States the patient of DICOM cases that lack one. Cases are one patient's if their tags or their names say so."""
    unstated = [case["image"] for cases in parts for case in cases if "patient" not in case]
    ids = {image: short_hash(found) for image in unstated if (found := first_patient_id(Path(image)))}
    if len(set(ids.values())) < 2:  # an anonymiser may give everyone the same
        return
    for cases in parts:
        tagged = {index: case for index, case in enumerate(cases) if "patient" not in case and case["image"] in ids}
        groups, first_by_name = DisjointSet(ids.values()), dict[str, str]()
        for case in () if unclear_patients(list(tagged.values())) else tagged.values():
            groups.merge(ids[case["image"]], first_by_name.setdefault(patient_of(case), ids[case["image"]]))
        for index, case in tagged.items():
            cases[index] = {**case, "patient": min(groups.subset(ids[case["image"]]))}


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
