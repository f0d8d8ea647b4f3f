"""Distances, and the exact neighbour search."""
