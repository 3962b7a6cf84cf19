description: auto against its peers on eight datasets that played no part in its design.
datasets:
  - winequality-red-4
  - poker-8-9_vs_5
  - led7digit-0-2-4-5-6-7-8-9_vs_1
  - wisconsin
  - saheart
  - spectfheart
  - appendicitis
  - bupa
models:
  - auto
  - name: extra-trees
    set: {n_estimators: 300, max_features: sqrt, min_samples_leaf: 1}
  - weighted-svm
  - boosted-trees
protocol: nested
deliver: false
