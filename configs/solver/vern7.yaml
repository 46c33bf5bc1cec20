method: vern7
