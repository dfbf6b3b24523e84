"""Servers, cooling and weather over weeks, under whoever sets the supply air.

A `site` is one of the lab's halls, or `energyplus`. The `learner` trains and advises on it.
"""
