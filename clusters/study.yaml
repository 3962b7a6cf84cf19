# A search for SCL's temperature τ on three of the papers' datasets. A path to a table of your own
# is relative to this file's directory, and only the head reads it.
datasets: [glass0, yeast6, vehicle3]
models: [scl]
searchers: [tpe, random]
preset: tau
trials: 30
seeds: 3
