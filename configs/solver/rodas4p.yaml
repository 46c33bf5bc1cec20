method: rodas4p
