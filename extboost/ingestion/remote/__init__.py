"""Ingest on a cluster. It gives the rows, cuts and blocks that one machine would."""
