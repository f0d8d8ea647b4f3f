"""Users' files in and out, and text read as the numbers and dates that it holds."""
