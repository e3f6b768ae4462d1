"""Tables computed from a fit's draws: everything that its report says."""
