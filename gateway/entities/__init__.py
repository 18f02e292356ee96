"""Entity tracking: follows the log, and answers what happened to an order or a user."""
