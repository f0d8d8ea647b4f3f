"""Ensembles whose members are each fitted on a balanced sample of the rows."""
