"""What is written to disk, and the rules for replacing it."""
