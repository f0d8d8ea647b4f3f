"""Stand-ins that let the GPU path run with no GPU, and that refuse whatever the real thing would."""
