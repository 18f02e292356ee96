"""The config file: its shape, and the checks that span its parts."""
