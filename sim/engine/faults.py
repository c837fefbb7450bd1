"""What stops a simulation before its end."""

from collections.abc import Mapping

from warpsight.sim.ir.program import Site
from warpsight.sim.rules import KIND_OF
from warpsight.sim.run import Finding


class KernelFault(Exception):
    """The kernel does something that a GPU would not survive. It becomes the run's finding."""

    def __init__(self, code: str, message: str, site: int = -1) -> None:
        super().__init__(message)
        self.code, self.site = code, site

    def finding(self, sites: Mapping[int, Site]) -> Finding:
        site = sites.get(self.site)
        file, line = (site.file, site.line) if site else (None, None)
        return Finding(KIND_OF[self.code], "error", str(self), file, line, self.code)


class NeedsData(Exception):
    """An address or a count at this site turned out to depend on a value that is not known."""

    def __init__(self, site: int) -> None:
        super().__init__(site)
        self.site = site
