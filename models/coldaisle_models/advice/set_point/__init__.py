"""The safe range of the set point, the best value in it, and the next step toward that."""
