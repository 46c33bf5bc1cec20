method: dopri8
