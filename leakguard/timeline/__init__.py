"""Reading tables, and telling which row is when, and in which series."""
