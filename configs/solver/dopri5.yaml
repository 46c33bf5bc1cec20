method: dopri5
