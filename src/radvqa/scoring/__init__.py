"""Official accuracy and BLEU, run files, and intervals. Nothing here needs PyTorch."""
