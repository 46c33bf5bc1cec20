# The eddy regime of Ross et al. (J. Adv. Model. Earth Syst. 15, 2023), in SI units.
_target_: closure.TwoLayerFlow
cells: [64, 64]
domain_extent: 1.0e+6
beta: 1.5e-11
drag: 5.787e-7
depth_ratio: 0.25
deformation_radius: 15000.0
shear: 0.025
filter_rate: 6.5556e-3  # 23.6 an hour
