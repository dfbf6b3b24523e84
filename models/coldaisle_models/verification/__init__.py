"""What a change saved, from meters: a baseline adjusted for work and weather, as in IPMVP."""
