title: "Chapter 3: why the backsolve adjoint fails on dissipative equations"
include: [t4_5, t5_6, t5_7, t5_8, t5_9, t5_10, t5_11, t5_12, t6_3, t6_4]
figures:
  - {kind: backward_diffusion, caption: "Figure 3.1: diffusion solved forwards to t = 10, then backwards. Rounding errors swamp the solution."}
