"""Objectives and metrics, computed a block at a time."""
