# Where runs go and how Hydra behaves, for new configs and for those of stored runs.
hydra:
  run:
    dir: outputs/${name}/${now:%Y-%m-%d_%H-%M-%S}_${unique:}
  sweep:
    dir: outputs/${name}/sweep_${now:%Y-%m-%d_%H-%M-%S}_${unique:}
    subdir: ${hydra.job.num}
  output_subdir: null
  callbacks:
    remove_unused_folder:
      _target_: closure.app.cli.RemoveUnusedFolder
  job_logging:
    formatters:
      simple: {format: "%(message)s"}
    root: {level: WARNING}
    loggers:
      closure: {level: INFO}
  help:
    app_name: closure
    template: |
      usage: closure COMMAND [+experiment=NAME] [group=OPTION ...] [key=value ...]
      With -m, comma-separated values are swept.

      == Groups and their options ==

      $APP_CONFIG_GROUPS
      == Settings ==

      $CONFIG
