"""Cython kernels. They release the GIL."""
