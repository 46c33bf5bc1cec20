# The options of `closure reproduce`. Any other override, such as device=cpu, accelerate=false,
# data.cache_dir=DIR or training.max_updates=10, goes to every run.
table: null           # a name from the table group, several with commas, or the path of a YAML file
protocol: fast        # fast or thesis
seeds: null           # trains each model this many times; null is the table's own number
weights: null         # a folder of the author's .jld2 files, to evaluate in place of training
dry_run: false        # lists the runs and estimates their time
report_only: false    # writes the tables from the runs that have ended, and starts none
jobs: null            # parallel processes; null is one per core
output: null          # null is outputs/tables/fast, thesis or weights
