"""Running a model on changed windows, and measuring how its outputs move."""
