"""Labelled datasets: their layouts, checks and splits."""
