"""Signals, and processes that work for another."""
