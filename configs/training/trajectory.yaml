objective: trajectory
