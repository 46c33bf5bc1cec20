_target_: closure.KuramotoSivashinsky
cells: 128
domain_extent: 64.0
scheme: spectral
