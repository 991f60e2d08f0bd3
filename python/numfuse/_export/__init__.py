"""Standalone libraries: staging them, their C and Fortran, linking them and loading them."""
