"""Many runs: the scheduler under sweeps and tables, and sweeps themselves."""
