"""What rules ask of a program: what its layers do to time, where its data goes, and how it is cut and split."""
