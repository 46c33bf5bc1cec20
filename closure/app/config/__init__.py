"""From config files and overrides to typed settings. Nothing here imports torch."""
