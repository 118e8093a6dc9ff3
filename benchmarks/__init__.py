"""One command per published figure. Each takes the folder that holds the public data sets."""
