"""The two ways in which a measurement ends without a time. `status` is the exit status."""


class Failure(Exception):
    status: int


class KernelFailure(Failure):
    """The kernel gave a wrong result, crashed or hung."""

    status = 1


class Unfit(Failure):
    """This machine cannot run the kernel."""

    status = 2
