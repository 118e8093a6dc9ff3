"""Examples, the readers of tables and public data sets, and image decoding."""
