"""From checklists to sites, and how well an occupancy model does on each choice of them."""
