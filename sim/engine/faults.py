"""What stops a simulation before its end."""

from collections.abc import Mapping
from typing import Literal

from warpsight.sim.ir.program import Site
from warpsight.sim.run import Finding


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

    def finding(self, sites: Mapping[int, Site]) -> Finding:
        site = sites.get(self.site)
        return Finding(self.kind, "error", str(self), *((site.file, site.line) if site else ()))


class NeedsData(Exception):
    """An address or a count at this site turned out to depend on a value that is not known."""

    def __init__(self, site: int) -> None:
        super().__init__(site)
        self.site = site
