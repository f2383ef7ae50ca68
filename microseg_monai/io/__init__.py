"""Readers and writers. Arrays leave here as (frames, rows, columns)."""
