title: "Table 5.10: VPT on Kuramoto-Sivashinsky by training method, with and without f"
note: >-
  Published weights are evaluated with KenCarp47 at a fixed step of 0.25. Under the fast protocol the methods get
  different numbers of updates; table=methods gives them equal time.

runs:
  closure_derivative:
    overrides: +experiment=ks_derivative training.keep=last
    weights: &fixed_step solver.method=kencarp47 solver.adaptive=false solver.step=0.25
  closure_derivative_best: {of: closure_derivative, overrides: training.keep=best, only: [fast, thesis]}
  closure_short: {overrides: +experiment=ks_otd, weights: *fixed_step}
  closure_long:
    like: closure_short
    overrides: training.unroll=144 training.snapshots=145 training.ramp=false
    fast: training.updates=800 training.batch_size=8 training.validate_every=100
    thesis: training.epochs=100
  # The decay is c times the Lyapunov exponent, 0.084.
  closure_c05: {like: closure_long, overrides: training.loss_decay=0.042}
  closure_c10: {like: closure_long, overrides: training.loss_decay=0.084}
  closure_c15: {like: closure_long, overrides: training.loss_decay=0.126}
  closure_c20: {like: closure_long, overrides: training.loss_decay=0.168}
  direct_derivative:
    like: closure_derivative
    overrides: model=neural_ode
    # Without the thesis's penalty, a close fit on the attractor is unstable beside it.
    fast: scaling.output_scale=1.0 training.penalty=l2 training.penalty_weight=1e-4
  direct_derivative_best: {of: direct_derivative, overrides: training.keep=best, only: [fast, thesis]}
  direct_short: {like: closure_short, overrides: model=neural_ode, fast: &direct_fast scaling.output_scale=1.0}
  direct_long: {like: closure_long, overrides: model=neural_ode, fast: *direct_fast}
  direct_c05: {like: direct_long, overrides: training.loss_decay=0.042}
  direct_c10: {like: direct_long, overrides: training.loss_decay=0.084}
  direct_c15: {like: direct_long, overrides: training.loss_decay=0.126}
  direct_c20: {like: direct_long, overrides: training.loss_decay=0.168}
  growth: {of: closure_derivative, overrides: "evaluation.diagnostics=[jacobian_growth,gradients] evaluation.steps=192"}

columns:
  - {label: Min, value: vpt.min, compare: false}
  - {label: Avg, value: vpt, better: higher}
  - {label: Max, value: vpt.max, compare: false}
rows:
  - {label: Coarse ODE, run: closure_derivative.baseline, published: [1.17, 1.93, 3.00]}
  - {label: "Direct: derivative fitting, last", run: direct_derivative, published: [3.21, 4.39, 5.42]}
  - {label: "Direct: derivative fitting, best", run: direct_derivative_best, published: [2.54, 4.30, 5.92]}
  - {label: "Direct: short trajectories", run: direct_short, published: [2.42, 3.63, 5.42]}
  - {label: "Direct: long trajectories", run: direct_long, published: [0.38, 0.45, 0.54]}
  - {label: "Direct: long, c = 0.5", run: direct_c05, published: [0.92, 1.55, 2.88]}
  - {label: "Direct: long, c = 1.0", run: direct_c10, published: [1.08, 1.73, 2.46]}
  - {label: "Direct: long, c = 1.5", run: direct_c15, published: [1.88, 2.75, 4.46]}
  - {label: "Direct: long, c = 2.0", run: direct_c20, published: [1.42, 2.55, 3.96]}
  - {label: "Closure: derivative fitting, last", run: closure_derivative, published: [3.67, 5.26, 6.54]}
  - {label: "Closure: derivative fitting, best", run: closure_derivative_best, published: [4.04, 5.15, 6.54]}
  - {label: "Closure: short trajectories", run: closure_short, published: [4.08, 5.84, 8.29]}
  - {label: "Closure: long trajectories", run: closure_long, published: [2.38, 3.38, 4.67],
     cause: {weights: "these are the author's best weights; the thesis may report the last, which agree",
             fast: "the published figure is high: the author's own best weights score as ours do on this test set"}}
  - {label: "Closure: long, c = 0.5", run: closure_c05, published: [2.42, 4.20, 5.38]}
  - {label: "Closure: long, c = 1.0", run: closure_c10, published: [2.96, 4.38, 6.29]}
  - {label: "Closure: long, c = 1.5", run: closure_c15, published: [3.29, 4.58, 5.88]}
  - {label: "Closure: long, c = 2.0", run: closure_c20, published: [2.71, 4.29, 5.75]}

conclusions:
  - claim: Closure models beat direct models.
    first: [closure_derivative, closure_short, closure_long]
    second: [direct_derivative, direct_short, direct_long]
  - {claim: Short trajectories beat long ones under the adjoint., first: closure_short, second: closure_long}
  - {claim: Short trajectories beat derivative fitting., first: closure_short, second: closure_derivative}
  - claim: Decaying error weights help on long trajectories.
    first: &weighted [closure_c05, closure_c10, closure_c15, closure_c20]
    second: closure_long
  - {claim: Derivative fitting still beats long trajectories with decaying weights., first: closure_derivative, second: *weighted}

figures:
  - {kind: solution, runs: closure_derivative, caption: "Figure 5.1: a Kuramoto-Sivashinsky trajectory, fine and as the models see it."}
  - {kind: run, runs: growth, name: jacobian_growth, caption: "Figure 5.3: the sensitivity to the initial state grows exponentially."}
  - {kind: run, runs: growth, name: gradients, caption: "Figures 5.4 and 5.5: the adjoint vectors, and the gradient of each step's error."}
  - {kind: run, runs: closure_short, name: forecast, caption: "Figure 5.7: a test forecast of the closure trained on short trajectories."}
  - {kind: run, runs: direct_long, name: forecast, caption: "Figure 5.7, continued: the direct model trained on long trajectories."}
