"""Each chart is defined once, over named tables and parameters that a page or Python then supplies."""
