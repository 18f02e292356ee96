"""Everything on disk, and all SQL."""
