import pytest

import extboost
from tests import tables


@pytest.fixture(scope="session")
def mixed_table():
    return tables.mixed(400_000)


@pytest.fixture(scope="session")
def mixed_store(mixed_table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return extboost.ingest(mixed_table, label="y", weight="w", shards=[folder / "a", folder / "b"])


@pytest.fixture
def saved_bytes(tmp_path):
    def save(model):
        model.save(tmp_path / "saved.json")
        return (tmp_path / "saved.json").read_bytes()

    return save
