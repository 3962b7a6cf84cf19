import fsspec
import pytest

from skewtune.data.loading import load_dataset
from skewtune.data.options import DataOptions
from skewtune.data.readers import sources
from skewtune.errors import InputError


def test_a_glob_expands_to_sorted_files(save, tmp_path):
    second, first = save("", "b.csv"), save("", "a.csv")
    (tmp_path / "directory.csv").mkdir()
    assert sources.expand_pattern(f"{tmp_path}/*.csv") == [first, second]
    with pytest.raises(InputError, match="no file matches"):
        sources.expand_pattern(f"{tmp_path}/*.dat")


def test_a_non_pattern_expands_to_itself(save):
    for source in ("glass0", "absent.csv", "https://host/a.csv?key=1", save("", "a [1].csv")):
        assert sources.expand_pattern(source) == [source]
    assert sources.expand_pattern("suite:scl-binary")[:2] == ["glass0", "ecoli2"]


def test_uris_are_expanded_and_read(customers, read):
    with fsspec.open("memory://tables/march.csv.gz", "wt", compression="gzip") as file:
        customers.to_csv(file, index=False)
    (uri,) = sources.expand_pattern("memory://tables/*.gz")
    dataset = load_dataset(DataOptions(source=uri)).dataset
    assert (dataset.name, dataset.digest) == ("march", read(customers).dataset.digest)


def test_only_paths_are_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sources.make_absolute("a.csv") == str(tmp_path / "a.csv")
    assert sources.make_absolute("glass0") == "glass0"
    assert sources.make_absolute("s3://bucket/a.csv") == "s3://bucket/a.csv"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("glas0", "did you mean 'glass0'"),
        (".", "is a directory"),
        ("memory://absent.csv", "no such file"),
        ("nonsense://a.csv", "cannot open the file"),
    ],
)
def test_an_invalid_source_is_rejected_with_the_cause(source, message):
    with pytest.raises(InputError, match=message):
        load_dataset(DataOptions(source=source))
