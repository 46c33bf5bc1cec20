# @package _global_
# Any equation that has no experiment of its own. Its data is simulated, and whatever can be measured is.
defaults:
  - /recipe/own_data: ${protocol}
  - _self_
  - override /data: simulated
  - override /network: auto
  - override /solver: auto
  - override /evaluation: auto

pde:
  _target_: ???
  cells: 64
  domain_extent: 64.0
