"""Which handlers and options can be registered, and the configurations built from them."""

from dataclasses import replace

import pytest
from kubernetes.client import (
    CoreV1Event,
    EventsV1Event,
    V1ConfigMap,
    V1CustomResourceDefinition,
    V1Lease,
    V1Pod,
    V1Secret,
    V1Service,
)

from pyclientgo import Resource
from pyclientgo.errors import ApiError, ConfigError
from pyclientgo.webhooks import WebhookSettings
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._loopback import registered
from pyclientgo.webhooks._registry import Registry
from tests.webhooks.rig import add_converters, databases


def allow(request):
    pass


@pytest.mark.parametrize(
    "role, options, message",
    [
        ("validate", {"operations": "CREATE"}, "must be a list"),
        ("validate", {"operations": []}, "operations are"),
        ("validate", {"operations": ["create"]}, "operations are"),
        ("mutate", {"operations": ["DELETE"]}, "use a validator"),
        ("validate", {"failure_policy": "ignore"}, "'Fail' or 'Ignore'"),
        ("validate", {"timeout": 31}, "30 seconds at most"),
        ("validate", {"timeout": 0.5}, "must be an int"),
        ("validate", {"label_selector": "a>1"}, "cannot use >"),
        ("validate", {"selector": "a"}, "no option selector="),
    ],
)
def test_a_bad_option_is_refused_at_once(role, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Registry().admission(role, V1Pod, options)


@pytest.mark.parametrize(
    "options", [{"port": 70000}, {"url": "http://a"}, {"url": "https://a/b"}, {"cert_dir": ""}]
)
def test_a_bad_setting_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        WebhookSettings(**options)


def test_handlers_of_one_name_get_paths_of_their_own():
    registry = Registry()
    for _ in range(2):
        assert registry.admission("validate", V1Pod, {})(allow) is allow
    assert [h.path for h in registry.hooks()] == ["/validate/pod/allow", "/validate/pod/allow-2"]
    with pytest.raises(ValueError, match="already registered"):
        registry.admission("validate", V1Pod, {"name": "allow"})(allow)


def test_a_missing_converter_is_named():
    registry, dbs = Registry(), databases()
    registry.conversion(dbs.v1, dbs.v2)(allow)
    with pytest.raises(ConfigError, match=r"needs its CRD: pass that to manager\.define"):
        registry.check()
    registry.define(dbs.crd)
    with pytest.raises(ConfigError, match="no converter from v2 to v1, nor from v1beta1 to v2"):
        registry.check()


def test_versions_need_converters_only_if_they_differ():
    def check(crd):
        registry = Registry()
        registry.define(crd)
        return Installation(registry, "a", "b").crds()

    crd = databases().crd
    with pytest.raises(ConfigError, match="no converter from v1 to v2"):
        check(crd)
    explicit = crd | {"spec": crd["spec"] | {"conversion": {"strategy": "None"}}}
    assert check(explicit) == [explicit]
    for version in crd["spec"]["versions"]:
        version["schema"] = crd["spec"]["versions"][0]["schema"]
    assert check(crd) == [crd]


def test_an_unknown_plural_is_explained():
    registry = Registry()
    registry.admission("validate", Resource("a.example.com/v1", "A"), {})(allow)
    with pytest.raises(ConfigError, match="plural="):
        Installation(registry, "a", "b").configurations()


def test_an_operator_that_is_down_blocks_nothing_that_it_needs(kube_client, kube_namespace):
    registry, dbs, own = Registry(), databases(), kube_namespace
    registry.define(dbs.crd)
    add_converters(registry.conversion, dbs)
    kinds = V1Pod, V1Service, V1Secret, V1ConfigMap, V1Lease, CoreV1Event, EventsV1Event
    for kind in (*kinds, V1CustomResourceDefinition):
        registry.admission("validate", kind, {"label_selector": f"test={own}"})(allow)
    # The operator's Service does not exist, so each webhook call fails before the API server opens
    # a connection.
    installation = Installation(registry, 'The "DB"', own, lease=f"{own}/lock")

    def is_blocked(kind, name, namespace=own, **body):
        body["metadata"] = {
            "labels": {"test": own},
            "name" if name else "generateName": name or "a",
        }
        try:
            kube_client.create(kind, body, namespace=namespace, dry_run=True)
        except ApiError as error:
            assert error.code == 500 and (kind is V1Secret or "calling webhook" in error.message)
            return True
        return False

    pod = {"spec": {"containers": [{"name": "c", "image": "c"}]}}
    event = {"involvedObject": {"namespace": own}}
    with registered(kube_client, installation):
        assert not is_blocked(V1Pod, "", **pod) and not is_blocked(V1Pod, "a", "kube-system", **pod)
        assert is_blocked(V1Pod, "a", "default", **pod)
        service = installation.service({"app": "db"}, 9443)
        assert not is_blocked(V1Service, installation.service_name, spec=service["spec"])
        names = {V1Secret: "the-db-webhook-tls", V1Lease: "lock", V1ConfigMap: "kube-root-ca.crt"}
        for kind, name in names.items():
            assert not is_blocked(kind, name)
            assert is_blocked(kind, name, "default") and is_blocked(kind, "")
        assert not is_blocked(CoreV1Event, "a", reportingComponent='The "DB"', **event)
        assert is_blocked(CoreV1Event, "a", **event)
        for crd, expected in [(dbs.crd, False), (databases().crd, True)]:
            name = crd["metadata"]["name"]
            assert is_blocked(V1CustomResourceDefinition, name, None, spec=crd["spec"]) == expected

    entry = replace(installation, url="https://127.0.0.1:1").configurations()[0]["webhooks"][0]
    assert "namespaceSelector" not in entry  # an operator outside the cluster has no Pods to exempt
