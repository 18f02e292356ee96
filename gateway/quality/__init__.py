"""Judging events away from the ingest path."""
