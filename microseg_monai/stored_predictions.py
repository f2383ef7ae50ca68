"""Masks to score that are already on disk."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from microseg_monai.core.errors import InputError
from microseg_monai.core.scan import Mask, Scan
from microseg_monai.datasets.cases import Case, read_other_mask
from microseg_monai.datasets.pairing import MaskIndex, images_in, last_number
from microseg_monai.io.masks import read_mask
from microseg_monai.io.result_files import MASK_FILES, stored_summary
from microseg_monai.io.scans import find_scans
from microseg_monai.reports.case_folder import mask_was_edited


class StoredPredictions:
    """Masks named after their scans, or the output folder of `microseg segment`."""

    def __init__(self, folder: Path, label: int | str | None = None) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        self.folder, self.label = folder, label
        self.models: dict[str, Any] = {}
        self.edited = 0
        self.scans: dict[Path, str] = {}  # of each mask that was found by name
        self.ours: dict[str, dict[Path, Any]] = defaultdict(dict)  # by their scans' pixels, as names may repeat
        named = [(path.name, path) for path in images_in(folder)]
        for path in (path for name in MASK_FILES for path in sorted(folder.glob(f"[!.]*/{name}"))):
            if "fingerprint" in (summary := stored_summary(path.parent)):
                self.ours[summary["fingerprint"]][path] = summary
            else:
                named.append((path.parent.name, path))
        self.by_name = MaskIndex(named)
        self.by_number = MaskIndex([entry for entry in named if "train" not in entry[0].lower()], [last_number])

    def mask(self, case: Case, scan: Scan) -> Mask:
        public = bool(case.get("public"))
        if self.ours and (results := self.ours.get(scan.fingerprint())):
            return read_mask(self._choose(results, case), scan, trust_order=public)
        index = self.by_number if public and "test" in scan.name else self.by_name
        names = Path(case["image"]).name, scan.name, Path(case["label"]).name
        if not (path := next(filter(None, map(index.find, names)), None)):
            raise InputError(f"{case['image']}: has no prediction in {self.folder}")
        if self.scans.setdefault(path, case["image"]) != case["image"]:
            raise InputError(f"{path}: fits both {self.scans[path]} and {case['image']}; give each scan its own name")
        return read_other_mask(path, case, scan, self.label)

    def _choose(self, results: dict[Path, Any], case: Case) -> Path:
        """Copies of one scan may have been segmented at different times, with different models."""
        paths = list(results)
        if len(paths) > 1:
            sources = {source.identity for source in find_scans(case["image"])}
            paths = [path for path in paths if results[path]["source_id"] in sources]
        if len(paths) != 1:
            raise InputError(f"{case['image']}: has the pixels of {' and '.join(map(str, results))}; keep one")
        (path,) = paths
        self.models[results[path]["model"]["weights_sha256"]] = results[path]["model"]
        self.edited += mask_was_edited(path.parent, results[path])
        return path

    def was_trained_on(self, scan: Scan) -> None:
        return None

    def describe(self) -> dict[str, Any]:
        models = list(self.models.values())
        notices = sorted({model["notice"] for model in models if model["notice"]})
        if len(models) > 1:
            notices.append(f"These masks were made by {len(models)} different models.")
        if self.edited:
            notices.append(f"{self.edited} of these masks were edited afterwards: this is no score of a model.")
        return {"model": models[0] if len(models) == 1 and not self.edited else None, "notices": notices}
