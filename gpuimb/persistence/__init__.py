"""The file formats of models and results, and their migrations."""
