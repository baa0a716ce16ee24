import pytest

from tests.cronjob.stage import Stage


@pytest.fixture
def stage(kube_client):
    return Stage(kube_client)
