# @package _global_
defaults:
  - /recipe/burgers_discrete/fast
  - _self_
  - optional /recipe/burgers_continuous/network: ${network}

# At one step per snapshot the steepest shocks are past Tsit5's stability limit.
solver: {step: 0.0078125}
