"""Checking later rows against what a model expects of them."""
