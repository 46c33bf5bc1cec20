# @package _global_
# A closure for the trajectories in data.path, of the equation that pde= gives, or of none.
defaults:
  - _self_
  - override /recipe: own_data/${protocol}
  - override /pde: none
  - override /data: file
  - override /network: auto
  - override /solver: auto
  - override /evaluation: auto

name: own_data
pde: {cells: auto, domain_extent: auto}
