"""Undoing what went wrong: quarantine and replay, dead letters and resends, and erasure."""
