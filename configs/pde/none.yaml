# No equation is known, so the network is the whole right-hand side.
_target_: closure.NoEquation
cells: auto
domain_extent: auto
channels: auto
