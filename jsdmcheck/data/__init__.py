"""From users' tables and formulas to a Community."""
