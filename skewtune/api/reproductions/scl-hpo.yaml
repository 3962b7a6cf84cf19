description: >-
  SCL-TPE's comparison of searchers (Fig. 4): TPE and random search with 75 trials, a grid in steps
  of 0.02, and a genetic algorithm with 5 generations of 15.
datasets: [glass0, glass]
preset: paper
searchers:
  - tpe
  - random
  - {name: grid, trials: 50, set: {tau: "uniform(0.02, 1, 0.02)"}}
  - {name: ga, options: {population: 15}}
trials: 75
in_flight: 1
protocol: [paper-scl, holdout]
halving: false
ensemble: false
deliver: false
baseline: false
published: scl-hpo
quick:
  description: SCL-TPE's comparison of searchers (Fig. 4), with 40 epochs in place of 5,000.
  set: {epochs: 40}
