"""Importing this makes a process ready to build Triton kernels. Only the warm builder does so."""

from warpsight.standin.triton_driver import warm_up

warm_up()
