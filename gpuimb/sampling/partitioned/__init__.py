"""The samplers on a Dask frame. Nothing here defines a method: it only finds and builds rows."""
