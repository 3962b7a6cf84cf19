description: Both models at a small budget on all 24 of the papers' datasets.
datasets: [suite:papers]
models: [scl, dfsvm]
trials: 4
baseline: false
