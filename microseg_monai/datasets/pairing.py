"""Match scans with their masks by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from microseg_monai.core.errors import InputError
from microseg_monai.io.formats import is_image
from microseg_monai.io.per_case import case_key

_ROLE_WORDS = re.compile(
    r"(?<![a-z])(non[-_ ]?expert|expert|annotations?|masks?|labels?|seg(mentation)?|gt|pred(iction)?"
    r"|images?|img|scans?|microus)(?![a-z])"
)


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and is_image(path))


def _without_role(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", _ROLE_WORDS.sub("_", case_key(name))))


def last_number(name: str) -> str:
    return str(int(numbers[-1])) if (numbers := re.findall(r"\d+", case_key(name))) else name


class MaskIndex:
    """Finds a scan's mask by the same name, else by the name without words such as `mask` or `annotation`."""

    def __init__(self, masks: Iterable[tuple[str, Path]], fallbacks: Sequence[Callable[[str], str]] = ()) -> None:
        named = list(masks)
        self._lookups = []
        for key in (case_key, _without_role, *fallbacks):
            paths = defaultdict(list)
            for name, path in named:
                paths[key(name)].append(path)
            self._lookups.append((key, paths))

    @classmethod
    def of_folder(cls, folder: Path, fallbacks: Sequence[Callable[[str], str]] = ()) -> "MaskIndex":
        return cls(((path.name, path) for path in images_in(folder)), fallbacks)

    def find(self, name: str) -> Path | None:
        for key, paths in self._lookups:
            matches = paths.get(key(name), [])
            if len(matches) > 1:
                raise InputError(f"{name}: fits more than one mask: {', '.join(map(str, matches))}")
            if matches:
                return matches[0]
        return None
