title: "Table 4.5: test RMSE on Burgers' equation, by the prior knowledge in the model"
metric: rmse
published_trajectories: 32

runs:
  large_1: {overrides: +experiment=burgers_discrete model=residual network.difference=false}
  large_2: {overrides: +experiment=burgers_discrete model=residual}
  large_3: {overrides: +experiment=burgers_closure model=neural_ode network.difference=false}
  large_4: {overrides: +experiment=burgers_closure model=neural_ode}
  large_5: {overrides: +experiment=burgers_discrete network.difference=false}
  large_6: {overrides: +experiment=burgers_discrete}
  large_7: {overrides: +experiment=burgers_closure network.difference=false}
  large_8: {overrides: +experiment=burgers_closure}
  large_direct: {overrides: +experiment=burgers_direct}
  small_1: {like: large_1, overrides: network=small}
  small_2: {like: large_2, overrides: network=small}
  # Only model 8 needs several starts. In the others, one gets all the updates.
  small_3: {like: large_3, overrides: network=small, fast: &one_start training.starts=1}
  small_4: {like: large_4, overrides: network=small, fast: *one_start}
  small_5: {like: large_5, overrides: network=small}
  small_6: {like: large_6, overrides: network=small}
  small_7: {like: large_7, overrides: network=small, fast: *one_start}
  small_8: {like: large_8, overrides: network=small}
  small_direct: {like: large_direct, overrides: network=small network.difference=false}

columns:
  - {label: Small NN, value: rmse, digits: 4, better: lower}
  - {label: Large NN, value: rmse, digits: 4, better: lower}
rows:
  - {label: "1: discrete", run: [small_1, large_1], published: [0.0871, 0.0134]}
  - {label: "2: discrete, conservative", run: [small_2, large_2], published: [0.0431, 0.0082]}
  - {label: "3: continuous", run: [small_3, large_3], published: [0.0407, 0.0123]}
  - {label: "4: continuous, conservative", run: [small_4, large_4], published: [0.0193, 0.0074]}
  - {label: "5: with f, discrete", run: [small_5, large_5], published: [.nan, 0.0066]}
  - {label: "6: with f, discrete, conservative", run: [small_6, large_6], published: [.nan, 0.0053]}
  - {label: "7: with f, continuous", run: [small_7, large_7], published: [0.0287, 0.0094]}
  - {label: "8: with f, continuous, conservative", run: [small_8, large_8], published: [0.0259, 0.0050]}
  - {label: Coarse ODE, run: large_direct.baseline, published: [0.104, 0.104]}
  - {label: Direct model, run: [small_direct, large_direct], published: [0.0788, 0.0807]}

conclusions:
  - {claim: A closure of 57 parameters beats the coarse ODE., first: small_8, second: large_direct.baseline}
  - {claim: A closure of 57 parameters beats the same network without prior knowledge., first: small_8, second: small_direct}
  - {claim: Conserving momentum helps the small network., first: [small_2, small_4, small_8], second: [small_1, small_3, small_7]}
  - claim: Conserving momentum helps the large network.
    first: [large_2, large_4, large_6, large_8]
    second: [large_1, large_3, large_5, large_7]
  - {claim: Continuous models beat discrete ones with the small network., first: [small_3, small_4], second: [small_1, small_2]}
  - claim: Including the coarse equation helps the large network.
    first: [large_5, large_6, large_7, large_8]
    second: [large_1, large_2, large_3, large_4]

figures:
  - {kind: coarse_graining, runs: small_8, caption: "Figure 4.3: a fine Burgers solution, its block average, and the coarse ODE from the same start."}
  - {kind: oscillator, caption: "Figure 4.5: a network fitted to a whole trajectory of an oscillator, before and after training."}
  - {kind: teacher_forcing, caption: "Figure 4.6: the teacher forcing rate of the discrete models under the thesis protocol."}
  - {kind: run, runs: small_8, name: forecast, caption: "Figure 4.7: a test forecast of model 8 with the small network."}
