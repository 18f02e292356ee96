"""Worker processes that parse and validate, and the side of the owner that runs them."""
