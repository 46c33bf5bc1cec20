_target_: closure.KortewegDeVries
cells: 30
domain_extent: 32.0
subgrid: null
