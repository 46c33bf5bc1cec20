# @package _global_
# A two-dimensional flow of your own, simulated or from a file of its vorticity. Whatever can be measured is.
defaults: [own, _self_]

pde:
  _target_: closure.NavierStokes
  cells: [32, 32]
  domain_extent: 6.283185307179586
  viscosity: 1.0e-2
  drag: 0.0
  forcing: 0.0
  forcing_wavenumber: 4.0
  dealiasing: three_halves
data:
  filter: spectral_centred
evaluation:
  correlation: 0.95
