"""Scores of a predicted mask against the truth, under the papers' protocol and the strict one."""
