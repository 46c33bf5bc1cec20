# The jobs of a sweep as a Slurm array. Needs: pip install hydra-submitit-launcher
defaults: [submitit_slurm, _self_]
partition: null
cpus_per_task: 2
mem_gb: 4
gpus_per_node: null
timeout_min: 120
max_num_timeout: 20  # so often a job that runs out of time is requeued, and goes on from its checkpoint
array_parallelism: 64
