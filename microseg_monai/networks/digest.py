"""Tell weights, or frames, apart by their content."""

import hashlib
from collections.abc import Iterable

from torch import Tensor


def tensors_digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()
