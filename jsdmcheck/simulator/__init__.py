"""From a design to communities whose truth is known."""
