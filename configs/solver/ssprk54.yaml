method: ssprk54
