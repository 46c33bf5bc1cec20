# @package _global_
defaults:
  - /recipe/burgers_discrete/thesis
