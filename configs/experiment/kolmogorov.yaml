# @package _global_
# Forced two-dimensional turbulence on 64 x 64 Fourier modes, corrected by a network once a snapshot.
defaults:
  - _self_
  - override /recipe: kolmogorov/${protocol}
  - override /pde: kolmogorov
  - override /data: kolmogorov
  - override /evaluation: kolmogorov
  - override /model: corrector
  - override /network: flow
  - override /solver: etdrk4

name: kolmogorov
solver: {step: 0.0125}  # with three steps a snapshot, the rarest gusts of a long run would blow up
