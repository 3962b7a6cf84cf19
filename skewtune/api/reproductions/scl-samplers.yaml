description: >-
  SCL-TPE against five classifiers, each alone and after nine samplers (Tables 5-8). SCL-TPE has 75
  trials, and the others their libraries' defaults.
datasets: [suite:scl]
models:
  - {name: scl, label: SCL-TPE}
  - mlp
  - rus+mlp
  - enn+mlp
  - cnn+mlp
  - oss+mlp
  - ros+mlp
  - smote+mlp
  - adasyn+mlp
  - borderline-smote+mlp
  - gan+mlp
  - svm
  - rus+svm
  - enn+svm
  - cnn+svm
  - oss+svm
  - ros+svm
  - smote+svm
  - adasyn+svm
  - borderline-smote+svm
  - gan+svm
  - knn
  - rus+knn
  - enn+knn
  - cnn+knn
  - oss+knn
  - ros+knn
  - smote+knn
  - adasyn+knn
  - borderline-smote+knn
  - gan+knn
  - tree
  - rus+tree
  - enn+tree
  - cnn+tree
  - oss+tree
  - ros+tree
  - smote+tree
  - adasyn+tree
  - borderline-smote+tree
  - gan+tree
  - forest
  - rus+forest
  - enn+forest
  - cnn+forest
  - oss+forest
  - ros+forest
  - smote+forest
  - adasyn+forest
  - borderline-smote+forest
  - gan+forest
trials: 75
in_flight: 1
preset: paper
protocol: [paper-scl, holdout]
halving: false
ensemble: false
deliver: false
baseline: false
published: scl-samplers
quick:
  description: >-
    SCL-TPE against samplers and classifiers (Tables 5-8), with 12 trials of 300 epochs in place of
    75 of 5,000, and 500 steps of the GAN in place of 2,000.
  trials: 12
  set:
    scl.epochs: 300
    gan+mlp.sampler__n_steps: 500
    gan+svm.sampler__n_steps: 500
    gan+knn.sampler__n_steps: 500
    gan+tree.sampler__n_steps: 500
    gan+forest.sampler__n_steps: 500
