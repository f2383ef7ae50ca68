"""Train and score a set of variants over several seeds, and compare them."""
