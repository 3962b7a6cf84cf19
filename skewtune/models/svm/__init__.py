"""The fuzzy SVM: memberships and solvers."""
