steps: 140
correlation: 0.95
