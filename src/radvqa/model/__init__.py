"""A trained model: asking, calibration, abstention, evidence, and its folder."""
