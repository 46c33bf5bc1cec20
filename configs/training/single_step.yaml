stages:
  single_step: {objective: trajectory, unroll: 1}
