"""Windows and their targets, from any source."""
