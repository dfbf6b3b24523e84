"""What the commands show to people: rack maps, an assessment in words, and its HTML page."""
