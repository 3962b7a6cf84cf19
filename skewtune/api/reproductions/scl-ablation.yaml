description: >-
  SCL-TPE's ablation (Table 9): without the search (SCL, at a temperature of 0.5), and without
  labels in the loss (CL-TPE).
datasets: [suite:scl]
models:
  - {name: scl, label: SCL-TPE}
  - {name: scl, label: SCL, set: {tau: 0.5}}
  - {name: scl, label: CL-TPE, set: {loss: self-supervised}}
trials: 75
in_flight: 1
preset: paper
protocol: [paper-scl, holdout]
halving: false
ensemble: false
deliver: false
baseline: false
published: scl-ablation
quick:
  description: >-
    SCL-TPE's ablation (Table 9), with 12 trials of 300 epochs in place of 75 of 5,000.
  trials: 12
  set: {epochs: 300}
