"""Conditions on rows, as --where takes them."""
