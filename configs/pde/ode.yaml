# @package _global_
# A system with no axis of space, which is a subclass of closure.ODE.
defaults:
  - /recipe/own_data: ${protocol}
  - _self_
  - override /data: simulated_ode
  - override /network: auto
  - override /solver: auto
  - override /evaluation: auto

pde:
  _target_: ???
  cells: []
  domain_extent: []
