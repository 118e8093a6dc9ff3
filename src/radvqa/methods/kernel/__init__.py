"""The default method: kernel ridge regression on frozen features."""
