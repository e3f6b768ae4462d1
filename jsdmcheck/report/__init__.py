"""Pages and figures. They arrange results, and compute none."""
