"""Table files: the runs behind them, their comparison with published figures, and the report."""
