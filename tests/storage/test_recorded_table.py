"""The digest by which a stored replay recognizes its table."""

from skewtune import Study
from skewtune.storage.recorded_table import RecordedTable


def test_the_digest_equals_the_one_that_earlier_releases_stored(tmp_path):
    study = Study("haberman", models="tree", tabulate=True, trials=2, seeds=1, folds=2, workers=0)
    study.run(tmp_path, record=False)
    assert RecordedTable(tmp_path).compute_digest("haberman") == "e91ed3013368f050cc503baa43f0ce3d"
