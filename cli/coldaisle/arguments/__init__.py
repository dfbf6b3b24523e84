"""The options that several commands share, and the inputs and outputs that they name."""
