"""The routes that SDKs call."""
