"""What stops a simulation before its end."""

from typing import Literal


class KernelFault(Exception):
    """The kernel does something that a GPU would not survive. It becomes the run's finding."""

    def __init__(
        self,
        kind: Literal["deadlock", "barrier", "resource", "bounds"],
        message: str,
        site: int = -1,
    ) -> None:
        super().__init__(message)
        self.kind, self.site = kind, site


class NeedsData(Exception):
    """An address or a count at this site turned out to depend on a value that is not known."""

    def __init__(self, site: int) -> None:
        super().__init__(site)
        self.site = site
