import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def prepared():
    """The function that the manual gives for applying a mapping."""
    page, names = (DOCS / "from-xgboost.md").read_text(), {}
    exec(re.search(r"import json\n.*?return pd.DataFrame.*?\n", page, re.DOTALL)[0], names)
    return names["prepared"]
