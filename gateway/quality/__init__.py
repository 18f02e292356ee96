"""What traffic is like and where it breaks the plan: counted as it comes, or scanned on demand."""
