"""Evaluating models, auditing data, and the HTML report."""
