"""A store whose checksums match but whose contents are unsound is an error, and never reaches a kernel."""

import numpy as np
import pytest

import extboost
from extboost.store.pages import checksum_of
from tests import forging, tables


@pytest.fixture
def store(tmp_path):
    table = tables.mixed(700, classes=3).append_column("q", [np.arange(700) // 7])
    return extboost.ingest(
        table, label="y", weight="w", group="q", shards=tmp_path, max_bin=400, keep="city", compression="none"
    )


def test_any_edit_of_a_manifest_gives_an_error_or_a_model(store, tmp_path):
    (path,), refused = tmp_path.glob("*.manifest"), 0
    for forged in forging.forgeries(path.read_bytes(), 700):
        path.write_bytes(forged)
        try:
            where = "city != 'c1' and w > 0" if len(forged) % 2 else None
            assert extboost.train(extboost.open_store(tmp_path), rounds=1, max_depth=3, where=where).rounds == 1
        except extboost.ExtboostError:
            refused += 1
    assert 350 < refused < 700


@pytest.mark.parametrize("segment", ["../outside", "/etc/passwd", "0" * 16 + "/../../x"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(store, tmp_path, segment):
    (path,) = tmp_path.glob("*.manifest")
    header, arrays = forging.opened(path.read_bytes())
    header["identity"]["segments"].insert(0, segment)
    path.write_bytes(forging.sealed(path.read_bytes(), header, arrays))
    with pytest.raises(extboost.StoreError, match="outside the store"):
        extboost.open_store(tmp_path)


def test_any_edit_of_a_page_gives_an_error_or_a_model(store, tmp_path):
    (manifest,), pages, rng = tmp_path.glob("*.manifest"), store.files[0].path, np.random.default_rng(0)
    header, arrays = forging.opened(manifest.read_bytes())
    intact, ends, refused = np.fromfile(pages, np.uint8), arrays["sizes"][0].cumsum(), set()
    checked = [*range(store.coding.training_pages), store.coding.kept_pages["city"]]
    for page in np.repeat(checked, 25):
        data = intact.copy()
        content = np.split(data, ends)[page]
        at = rng.integers(len(content) - 3)
        content[at : at + rng.integers(1, 5)] = 255
        arrays["checksums"][0] = [checksum_of(each) for each in np.split(data, ends[:-1])]
        data.tofile(pages)
        manifest.write_bytes(forging.sealed(manifest.read_bytes(), header, arrays))
        try:
            assert extboost.train(extboost.open_store(tmp_path), rounds=1, where="city != 'c1'").rounds == 1
        except extboost.StoreError as error:
            assert f"page {page} holds a value" in str(error)
            refused.add(page)
    assert refused == set(checked)
