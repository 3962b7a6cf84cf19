import pytest

from skewtune.errors import InputError
from skewtune.space import Choice, Range, parse_dimension, serialize_dimension


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("200", 200),
        ("1e-3", 0.001),
        ("relu", "relu"),
        ("True", True),
        ("null", None),
        ("log(1e-2, 1)", Range(0.01, 1, log=True)),
        (" uniform( 0.02,1,0.02 )", Range(0.02, 1, step=0.02)),
        ("logint(1, 30)", Range(1, 30, log=True, integer=True)),
        ("choice(relu, gumbel)", Choice(("relu", "gumbel"))),
        ("0.1,0.5", Choice((0.1, 0.5))),
        ("[1, 2]", Choice((1, 2))),
    ],
)
def test_dimensions_are_parsed_from_text(text, value):
    assert parse_dimension(text) == value
    assert parse_dimension(serialize_dimension(value)) == value


@pytest.mark.parametrize(
    "text", ["log(0, 1)", "uniform(2, 1)", "uniform(1)", "normal(0, 1)", "int(0.5, 2)", "choice()"]
)
def test_an_invalid_range_is_rejected(text):
    with pytest.raises(InputError):
        parse_dimension(text)


def test_positions_cover_a_range_to_both_ends():
    assert [Range(2, 6, integer=True, step=2).at(p) for p in (0, 0.3, 0.4, 0.7, 1)] == [
        2,
        2,
        4,
        6,
        6,
    ]
    assert Range(0.02, 1, step=0.02).n_points == 50
    assert Range(0.01, 1, log=True).at(0.5) == pytest.approx(0.1)
    assert Range(1, 30, log=True, integer=True).examples()[:2] == [1, 30]
