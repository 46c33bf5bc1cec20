context: 41
steps: 220
correlation: 0.95
