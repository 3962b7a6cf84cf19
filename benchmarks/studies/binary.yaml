description: The default searches on the DFSVM paper's 12 datasets, held out.
datasets: [suite:dfsvm]
models: [scl, dfsvm, auto]
protocol: nested
deliver: false
baseline: false
