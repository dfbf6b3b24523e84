"""Makes the scheduler try again the pods that a strict zone refused, once there is room."""
