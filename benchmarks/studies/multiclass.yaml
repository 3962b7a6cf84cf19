description: auto against two forests on the papers' seven multi-class datasets.
datasets: [suite:scl-multiclass]
models:
  - auto
  - name: extra-trees
    set: {n_estimators: 300, max_features: sqrt, min_samples_leaf: 1}
protocol: nested
deliver: false
