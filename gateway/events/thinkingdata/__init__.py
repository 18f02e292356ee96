"""ThinkingData's wire format: `bodies` finds the records, and `records` makes events of them."""
