"""Checklists, their seasons and the habitat under them, from the user's files."""
