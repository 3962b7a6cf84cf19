"""skewtune's oversamplers, and a registry that runs these and imbalanced-learn's by name."""
