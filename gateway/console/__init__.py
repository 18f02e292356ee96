"""The web console: pages on the admin listener, made from the admin API's own operations."""
