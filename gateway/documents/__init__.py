"""Files that people write: parsed with line numbers, and refused with all their problems."""
