title: "Table 6.3: VPT on Lorenz-96 with and without memory"

runs:
  memoryless: {overrides: +experiment=l96_memoryless}
  delay_1: {overrides: +experiment=l96_delay model.memory=1}
  delay_3: {overrides: +experiment=l96_delay model.memory=3}
  delay_7: {overrides: +experiment=l96_delay model.memory=7}
  delay_15: {overrides: +experiment=l96_delay model.memory=15}
  anode_1: {overrides: +experiment=l96_anode model.memory=1}
  anode_3: {overrides: +experiment=l96_anode model.memory=3}
  anode_7: {overrides: +experiment=l96_anode model.memory=7}
  anode_15: {overrides: +experiment=l96_anode model.memory=15}

columns:
  - {label: Min, value: vpt.min, compare: false}
  - {label: Avg, value: vpt, better: higher}
  - {label: Max, value: vpt.max, compare: false}
rows:
  - {label: No closure, run: memoryless.baseline, published: [0.85, 1.31, 2.85]}
  - {label: Memoryless, run: memoryless, published: [1.10, 3.20, 10.70]}
  - {label: "Delay, memory 1", run: delay_1, published: [1.20, 3.43, 10.60]}
  - {label: "Delay, memory 3", run: delay_3, published: [1.45, 3.27, 8.85]}
  - {label: "Delay, memory 7", run: delay_7, published: [1.30, 3.59, 10.00]}
  - {label: "Delay, memory 15", run: delay_15, published: [1.15, 3.42, 9.15]}
  - {label: "ANODE, memory 1", run: anode_1, published: [1.25, 3.45, 8.60]}
  - {label: "ANODE, memory 3", run: anode_3, published: [1.45, 3.72, 9.50]}
  - {label: "ANODE, memory 7", run: anode_7, published: [1.45, 3.63, 9.50]}
  - {label: "ANODE, memory 15", run: anode_15, published: [1.15, 3.54, 9.10]}

conclusions:
  - {claim: A memoryless closure beats no closure., first: memoryless, second: memoryless.baseline}
  - claim: Memory has a positive effect.
    first: &memory [delay_1, delay_3, delay_7, delay_15, anode_1, anode_3, anode_7, anode_15]
    second: memoryless
  - {claim: The effect of memory is small., first: *memory, second: memoryless, margin: 0.5}
  - {claim: More memory adds little., first: [delay_15, anode_15], second: [delay_1, anode_1], margin: 0.5}
  - claim: Delay models and ANODEs do about equally well.
    first: [delay_1, delay_3, delay_7, delay_15]
    second: [anode_1, anode_3, anode_7, anode_15]
    margin: 0.5

figures:
  - {kind: solution, runs: memoryless, caption: "Figure 6.2: a solution of the two-scale Lorenz-96 model, fast variables and slow."}
  - {kind: run, runs: anode_3, name: loss, caption: "Figure 6.3: the loss curve of the ANODE with 3 latent channels."}
  - {kind: error_growth, runs: [memoryless, delay_1, delay_3, delay_7, delay_15], caption: "Figure 6.4: error growth of the delay models."}
  - {kind: error_growth, runs: [memoryless, anode_1, anode_3, anode_7, anode_15], caption: "Figure 6.4, continued: error growth of the ANODEs."}
