# The system in data.fine, of which the first variables are observed. Without a _target_, it takes its keys from pde.
defaults: [simulated, _self_]
fine: {cells: [], domain_extent: []}
initial_condition: {_target_: closure.WhiteNoise}
