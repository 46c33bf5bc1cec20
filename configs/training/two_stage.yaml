# Each stage starts from the best weights of the one before, and overrides any training settings.
stages:
  derivatives: {objective: derivative}
  trajectories: {objective: trajectory}
