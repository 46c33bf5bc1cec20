method: etdrk3
