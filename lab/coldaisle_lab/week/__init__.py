"""Weeks of a hall in virtual time, in which nodes are switched off and on."""
