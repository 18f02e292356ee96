"""The token-protected API and Prometheus metrics."""
