"""Measures what a user should not have to choose: grids, time steps and scales."""
