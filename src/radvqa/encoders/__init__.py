"""Pretrained image and text encoders, their fast runtime, and cached features."""
