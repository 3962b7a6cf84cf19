description: >-
  DFSVM with its fuzzy SVM and with a plain one (Table 4).
datasets:
  - ecoli-0-1-4-7_vs_2-3-5-6
  - ecoli-0-1_vs_2-3-5
  - ecoli-0-2-6-7_vs_3-5
  - glass1
  - yeast-1_vs_7
models:
  - {name: dfsvm, label: FSVM}
  - {name: dfsvm, label: SVM, set: {weight_power: 0}}
searchers: [grid]
trials: 80  # every C and sigma
set: {margin: 0.2, q: 8}
preset: paper
protocol: [paper-dfsvm, nested]
halving: false
ensemble: false
deliver: false
baseline: false
published: dfsvm-classifier
quick:
  description: >-
    DFSVM with its fuzzy SVM and with a plain one (Table 4), with a grid of 9 in place of 80 (C
    0.1, 1 or 10; sigma 0.25, 1 or 4), and 3 outer folds in place of 5.
  trials: 9
  folds: 3
  set: {C: [0.1, 1, 10], sigma: [0.25, 1, 4]}
