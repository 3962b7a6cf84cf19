description: >-
  DFSVM with its own oversampler and with four others (Table 5).
datasets:
  - ecoli-0-1-4-7_vs_2-3-5-6
  - ecoli-0-1_vs_2-3-5
  - ecoli-0-2-6-7_vs_3-5
  - yeast-1_vs_7
models:
  - {name: dfsvm, label: DFSVM}
  - {name: dfsvm, label: SMOTE, set: {sampler: smote}}
  - {name: dfsvm, label: B-SMOTE, set: {sampler: borderline-smote}}
  - {name: dfsvm, label: SOMO, set: {sampler: somo}}
  - {name: dfsvm, label: KmeansSMOTE, set: {sampler: kmeans-smote}}
searchers: [grid]
trials: 80  # every C and sigma
set: {margin: 0.2, q: 8}
preset: paper
protocol: [paper-dfsvm, nested]
halving: false
ensemble: false
deliver: false
baseline: false
published: dfsvm-sampler
quick:
  description: >-
    DFSVM with its own oversampler and with four others (Table 5), with a grid of 9 in place of 80
    (C 0.1, 1 or 10; sigma 0.25, 1 or 4), and 3 outer folds in place of 5.
  trials: 9
  folds: 3
  set: {C: [0.1, 1, 10], sigma: [0.25, 1, 4]}
