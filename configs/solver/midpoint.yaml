method: midpoint
