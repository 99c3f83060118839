"""An abstract interpreter that turns a program into a graph of values, without running it."""
