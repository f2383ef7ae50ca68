"""Binary STL."""

from pathlib import Path

import numpy as np

from microseg_monai.core.files import atomic

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_stl(path: Path, triangles: np.ndarray, title: str) -> None:
    facets = np.zeros(len(triangles), _FACET)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    facets["corners"] = triangles
    # Without SPACE=RAS, 3D Slicer takes the coordinates for LPS and mirrors the gland against the NIfTI.
    header = f"SPACE=RAS {title}".encode()[:80].ljust(80)
    with atomic(path) as partial:
        partial.write_bytes(header + len(facets).to_bytes(4, "little") + facets.tobytes())
