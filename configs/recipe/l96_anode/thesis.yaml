# @package _global_
defaults:
  - /recipe/lorenz96/thesis
