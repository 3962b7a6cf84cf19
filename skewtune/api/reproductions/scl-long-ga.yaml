description: "SCL-TPE's long genetic search: 75 generations of 10."
datasets: [glass0, glass]
preset: paper
searchers:
  - {name: ga, label: ga-long, options: {population: 10}}
trials: 750
# A generation is bred whole, so flying it at once changes no trial.
in_flight: 10
protocol: [paper-scl, holdout]
halving: false
ensemble: false
deliver: false
baseline: false
published: scl-hpo
quick:
  description: "SCL-TPE's long genetic search, with 10 epochs in place of 5,000."
  set: {epochs: 10}
