"""Saves a forest that splits on categories: python categorical_forest.py SITE_PACKAGES OUTPUT"""

import sys

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    import numpy as np
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier

    from skewtune import EstimatorTrainable, Study, load_model, register

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": rng.integers(12, size=600), "noise": rng.normal(size=600)})
    table["label"] = table.code.isin([1, 5, 10])
    forest = RandomForestClassifier(10, categorical_features=[0])
    register("sets", EstimatorTrainable(forest, scaling=None))
    study = Study(table, models="sets", protocol="holdout", baseline=False, workers=0)
    assert study.run(f"{sys.argv[2]}/study", record=False)["ok"]
    assert (load_model(study.folder.path).predict(table) == table.label).all()
