"""Tells a webhook or Slack when something goes wrong, and when it is over."""
