description: >-
  DFSVM at six widths of the embedding (Tables 6-8).
datasets:
  - ecoli-0-1-4-7_vs_2-3-5-6
  - ecoli-0-1_vs_2-3-5
  - ecoli-0-2-6-7_vs_3-5
  - yeast-1_vs_7
  - yeast3
  - yeast6
models:
  - {name: dfsvm, label: q=2, set: {q: 2}}
  - {name: dfsvm, label: q=4, set: {q: 4}}
  - {name: dfsvm, label: q=6, set: {q: 6}}
  - {name: dfsvm, label: q=8, set: {q: 8}}
  - {name: dfsvm, label: q=10, set: {q: 10}}
  - {name: dfsvm, label: q=12, set: {q: 12}}
searchers: [grid]
trials: 80  # every C and sigma
set: {margin: 0.2}
preset: paper
protocol: [paper-dfsvm, nested]
halving: false
ensemble: false
deliver: false
baseline: false
published: dfsvm-width
quick:
  description: >-
    DFSVM at six widths of the embedding (Tables 6-8), with a grid of 9 in place of 80 (C 0.1, 1 or
    10; sigma 0.25, 1 or 4), and 3 outer folds in place of 5.
  trials: 9
  folds: 3
  set: {C: [0.1, 1, 10], sigma: [0.25, 1, 4]}
