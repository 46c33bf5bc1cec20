# Kolmogorov flow as in Kochkov et al. (PNAS 118, 2021), for the vorticity. All modes of the grid are advected.
_target_: closure.NavierStokes
cells: [64, 64]
domain_extent: 6.283185307179586
viscosity: 1.0e-3
drag: 0.1
forcing: 1.0
forcing_wavenumber: 4.0
dealiasing: 1.25
filter_rate: 0.0
filter_cutoff: 0.7
