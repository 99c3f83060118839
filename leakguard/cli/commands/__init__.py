"""One module for each command: its question as the docstring, `configure(parser)` and `run(arguments)`."""
