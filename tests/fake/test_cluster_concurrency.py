from concurrent.futures import ThreadPoolExecutor

from kubernetes.client import V1ConfigMap

from pyclientgo import retry_on_conflict
from pyclientgo.testing import FakeCluster
from tests.fake.samples import named


def test_racing_writers_lose_nothing():
    client = FakeCluster().client()
    client.create(V1ConfigMap, named("a", data={"count": "0"}))

    def increment():
        obj = client.get(V1ConfigMap, "a")
        obj.model.data["count"] = str(int(obj.model.data["count"]) + 1)
        client.update(obj)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: retry_on_conflict(increment, attempts=999, delay=0), range(100)))
    assert client.get(V1ConfigMap, "a").model.data == {"count": "100"}
