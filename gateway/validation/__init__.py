"""Rules compiled to validators, their violations, and what settings do about them."""
