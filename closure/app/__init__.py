"""The command line: the only code that reads configs and chooses paths."""
