_target_: closure.Lorenz96
cells: 18
domain_extent: ${.cells}
forcing: 10.0
