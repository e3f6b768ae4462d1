"""What users write in YAML, and how it is read."""
