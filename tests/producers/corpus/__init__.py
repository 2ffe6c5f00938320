"""Launches of other people's kernels, replayed on every engine. docs/corpus.md describes the method."""
