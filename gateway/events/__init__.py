"""Events as values: request bodies, repairs, stamps and the stored record."""
