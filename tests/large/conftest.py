import shutil

import pytest


@pytest.fixture
def scratch(tmp_path):
    """Unlike `tmp_path`, its gigabytes are not kept."""
    yield tmp_path
    shutil.rmtree(tmp_path)
