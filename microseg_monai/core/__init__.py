"""Plain data and errors. Nothing here imports torch."""
