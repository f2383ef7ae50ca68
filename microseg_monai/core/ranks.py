"""Sharing a list of cases among processes."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Ranks:
    """One process on its own. `components.distributed` has the kind that `torchrun` starts."""

    index, count = 0, 1

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """Each item goes to exactly one process."""
        return items[self.index :: self.count]

    def collect(self, items: Sequence[Item]) -> list[Item]:
        """Everyone's items, once all have got here. Those of a `share` come back in their first order."""
        return list(items)


ALONE = Ranks()
