"""The parts of every rerun: changed futures, cuts, rounding, rebuilding a target, seeds and user code."""
