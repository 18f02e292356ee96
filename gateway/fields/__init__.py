"""Fields of an event, named by path: reading them, testing them and quoting them in text."""
