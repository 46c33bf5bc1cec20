method: kencarp47
