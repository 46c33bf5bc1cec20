# The same reference, as the mean velocity over each coarse face.
defaults: [kolmogorov, _self_]
filter: face_average
train: {trajectories: 4, snapshots: 321}
validation: {trajectories: 8, snapshots: 61}
test: {trajectories: 32, snapshots: 61}
