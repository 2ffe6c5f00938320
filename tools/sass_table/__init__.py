"""Derives a table of SASS encodings from ptxas's output and nvdisasm. See docs/sass-encodings.md."""
