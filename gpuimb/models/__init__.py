"""What any estimator needs in order to be fitted on a raw table of mixed columns."""
