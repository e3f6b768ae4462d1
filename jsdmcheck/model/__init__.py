"""The mathematics that the simulator and every engine share. It knows nothing of tables."""
