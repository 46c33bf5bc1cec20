# @package _global_
# With two hidden channels, a ramp leads to a poor local minimum, and so do four in ten initial weights.
training: {ramp: false, starts: 5}
