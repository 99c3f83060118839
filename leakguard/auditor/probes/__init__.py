"""One file for each experiment on a model or its windows, with the finding that it gives."""
