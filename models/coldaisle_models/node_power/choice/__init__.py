"""The parts of a plan: what nodes cost, how much room must stay, and which to start and stop."""
