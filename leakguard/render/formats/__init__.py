"""One module for each value of `--format`, with `render(report)`. Text, which takes a colour too, is apart."""
