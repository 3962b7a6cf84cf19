description: >-
  DFSVM at nine margins of the triplet loss (Fig. 6). The paper's text names only some of the four
  datasets; these are Table 5's.
datasets:
  - ecoli-0-1-4-7_vs_2-3-5-6
  - ecoli-0-1_vs_2-3-5
  - ecoli-0-2-6-7_vs_3-5
  - yeast-1_vs_7
models:
  - {name: dfsvm, label: margin=0.1, set: {margin: 0.1}}
  - {name: dfsvm, label: margin=0.2, set: {margin: 0.2}}
  - {name: dfsvm, label: margin=0.3, set: {margin: 0.3}}
  - {name: dfsvm, label: margin=0.4, set: {margin: 0.4}}
  - {name: dfsvm, label: margin=0.5, set: {margin: 0.5}}
  - {name: dfsvm, label: margin=0.6, set: {margin: 0.6}}
  - {name: dfsvm, label: margin=0.7, set: {margin: 0.7}}
  - {name: dfsvm, label: margin=0.8, set: {margin: 0.8}}
  - {name: dfsvm, label: margin=0.9, set: {margin: 0.9}}
searchers: [grid]
trials: 80  # every C and sigma
set: {q: 8}
preset: paper
protocol: [paper-dfsvm, nested]
halving: false
ensemble: false
deliver: false
baseline: false
quick:
  description: >-
    DFSVM at nine margins of the triplet loss (Fig. 6), with a grid of 9 in place of 80 (C 0.1, 1
    or 10; sigma 0.25, 1 or 4), and 3 outer folds in place of 5.
  trials: 9
  folds: 3
  set: {C: [0.1, 1, 10], sigma: [0.25, 1, 4]}
