method: euler
