# Where runs go and how Hydra behaves, for new configs and for those of stored runs.
hydra:
  run:
    dir: outputs/${plain:${name}}/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  sweep:
    dir: outputs/${sweep_name:}  # the same for the same command, so that repeating it goes on
    subdir: ${hydra.job.num}
  output_subdir: null
  callbacks:
    folders:
      _target_: closure.app.launch.Folders
  job_logging:
    formatters:
      simple: {format: "%(message)s"}
    root: {level: WARNING}
    loggers:
      closure: {level: INFO}
