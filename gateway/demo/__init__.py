"""A gateway to look around in, with a made-up shop's traffic."""
