description: >-
  DFSVM against four samplers before a plain SVM, and five fuzzy SVMs (Tables 2-3). Each has a grid
  of 80 for C and sigma, and DFSVM also 54 for its margin and width.
datasets: [suite:dfsvm]
models:
  - {name: dfsvm, label: DFSVM, trials: 4320}
  - {name: smote+weighted-svm, label: SMOTE, set: {membership: none}}
  - {name: borderline-smote+weighted-svm, label: B-SMOTE, set: {membership: none}}
  - {name: somo+weighted-svm, label: SOMO, set: {membership: none}}
  - {name: kmeans-smote+weighted-svm, label: KmeansSMOTE, set: {membership: none}}
  - {name: fsvm-cen, label: FSVM-CEN}
  - {name: fsvm-hyp, label: FSVM-HYP}
  - {name: fsvm-wd, label: FSVM-WD}
  - {name: fsvm-bd, label: FSVM-BD}
  - {name: acfsvm, label: ACFSVM}
searchers: [grid]
trials: 80
set:  # the paper's grids are lost, and these are our reading
  C: [0.001, 0.01, 0.1, 1, 10, 100, 1000, 10000]
  sigma: [0.03125, 0.0625, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16]
preset: paper
protocol: [paper-dfsvm, nested]
halving: false
ensemble: false
deliver: false
baseline: false
published: dfsvm-comparison
quick:
  description: >-
    DFSVM against samplers and fuzzy SVMs (Tables 2-3), with a grid of 4 in place of 80 (C 1 or
    10; sigma 1 or 4), DFSVM's margin and width fixed at 0.2 and 8, and 3 outer folds in place of 5.
  searchers: [{name: grid, trials: 4}]
  folds: 3
  set: {C: [1, 10], sigma: [1, 4], dfsvm.margin: 0.2, dfsvm.q: 8}
