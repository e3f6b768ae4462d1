"""The public functions. Each command of the command line is one call of one of them."""
