"""What switching nodes off and setting the cooling save, and whether they are safe."""
