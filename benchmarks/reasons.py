"""Whether the reasons name the two columns of 30 that a label depends on, and what they cost.

python -m benchmarks.reasons [MODEL ...]
"""

import sys
import tempfile
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skewtune import Study, load_model

CAUSES = ["v3", "v17"]
# Each is true of about a tenth of the rows.
RULES = {
    "sum": "v3 + v17 > 1.9",
    "and": "v3 > 0.5 and v17 > 0.5",
    "or": "v3 > 1.65 or v17 > 1.65",
}


def generate_table(rule: str, n_rows: int, seed: int) -> pd.DataFrame:
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 30))).add_prefix("v")
    return table.assign(label=table.eval(rule))


def measure_reasons(family: str, name: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        training = generate_table(RULES[name], 2000, seed=0)
        fields = {"protocol": "none", "baseline": False, "explain": False, "workers": 0}
        Study(training, models=[family], **fields).run(directory, record=False)
        model = load_model(directory)
    new_rows = generate_table(RULES[name], 20_000, seed=1)
    flagged = new_rows[model.predict(new_rows)][:1000]
    start = time.process_time()
    reasons = model.explain(flagged)[["reason_1", "reason_2"]].fillna("none")
    seconds = time.process_time() - start
    is_cause = reasons.map(lambda reason: reason.split()[0] in CAUSES)
    first, both = is_cause["reason_1"], is_cause.all(axis=1)
    return (
        f"{family}, {name}: the first reason is a cause in {first.mean():.0%} of {len(flagged):,} "
        f"flagged rows; the first two are in {both.mean():.0%}, and in "
        f"{both[flagged['label']].mean():.0%} of those rightly flagged; {seconds:.1f} CPU s"
    )


if __name__ == "__main__":
    threadpool_limits(1)
    for family in sys.argv[1:] or ("scl", "auto"):
        for name in RULES:
            print(measure_reasons(family, name), flush=True)
