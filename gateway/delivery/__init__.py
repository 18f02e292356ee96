"""Follows the log and sends events to destinations, at least once and in order per user."""
