import pytest

from tests.cronjob.harness import CronNamespace


@pytest.fixture
def ns(kube_client):
    return CronNamespace(kube_client)
