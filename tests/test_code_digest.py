from functools import partial

from sklearn.metrics import fbeta_score, make_scorer

from skewtune.code_digest import unwrap_scorer


def test_a_scorer_is_unwrapped_to_its_function():
    assert unwrap_scorer(make_scorer(fbeta_score, beta=2)) is fbeta_score


def test_other_objects_are_unchanged():
    for plugin in (fbeta_score, partial(fbeta_score, beta=2), "roc_auc"):
        assert unwrap_scorer(plugin) is plugin
