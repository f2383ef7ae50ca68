"""Trained and pretrained weights: finding, converting, loading and saving them."""
