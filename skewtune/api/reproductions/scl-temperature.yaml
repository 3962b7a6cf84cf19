description: >-
  SCL-TPE's sweep of the temperature (Tables 3-4): twelve fixed values, one fit each.
datasets: [glass0, glass]
models:
  - {name: scl, label: tau=0.03, set: {tau: 0.03}}
  - {name: scl, label: tau=0.07, set: {tau: 0.07}}
  - {name: scl, label: tau=0.1, set: {tau: 0.1}}
  - {name: scl, label: tau=0.2, set: {tau: 0.2}}
  - {name: scl, label: tau=0.3, set: {tau: 0.3}}
  - {name: scl, label: tau=0.4, set: {tau: 0.4}}
  - {name: scl, label: tau=0.5, set: {tau: 0.5}}
  - {name: scl, label: tau=0.6, set: {tau: 0.6}}
  - {name: scl, label: tau=0.7, set: {tau: 0.7}}
  - {name: scl, label: tau=0.8, set: {tau: 0.8}}
  - {name: scl, label: tau=0.9, set: {tau: 0.9}}
  - {name: scl, label: tau=1.0, set: {tau: 1.0}}
preset: paper
protocol: [paper-scl, holdout]
halving: false
ensemble: false
deliver: false
baseline: false
published: scl-temperature
quick:
  description: >-
    SCL-TPE's sweep of the temperature (Tables 3-4), with 500 epochs in place of 5,000.
  set: {epochs: 500}
