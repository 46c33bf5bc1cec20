_target_: my_network.FluxNetwork
features: 16
