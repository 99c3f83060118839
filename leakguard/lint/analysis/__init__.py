"""What rules ask of a program: how far its values read, which rows they cover, where time lies, where they go."""
