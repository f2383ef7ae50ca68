"""Ways to run a network fast. Each gets the one definition of it, folded or exported."""
