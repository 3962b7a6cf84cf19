description: Whether a requested recall holds on held-out rows.
datasets: [suite:dfsvm]
min_recall: 0.9
protocol: nested
deliver: false
baseline: false
