# docs/own-data.md describes the keys that settle what a file leaves open.
path: ???
solver: {method: null}
dtype: ${dtype}
dt: auto
shifts: auto
train: {trajectories: auto, snapshots: auto}
validation: {trajectories: auto, snapshots: auto}
test: {trajectories: auto, snapshots: auto}
