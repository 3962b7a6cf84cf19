description: The default search against the paper's preset and a fixed temperature, held out.
datasets: [glass0, haberman, ecoli2, glass1]
models:
  - scl
  # Its 75 trials would take two core-hours in these nested searches.
  - {name: scl, label: paper, preset: paper, trials: 8}
  - {name: scl, label: converged, preset: paper, set: {tau: 0.5, head_epochs: 1000}}
protocol: nested
deliver: false
baseline: false
