import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1ConfigMap, V1LabelSelector, V1Pod

from pyclientgo import Object
from pyclientgo.client._request import Request
from pyclientgo.errors import BadRequest, SelectorError
from pyclientgo.objects import FieldSelector, LabelSelector, _json

LABELS = {"app": "web", "size": "5", "empty": "", "in": "notin"}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        (" \t\r\n", True),
        ("app", True),
        ("!app", False),
        ("!gone", True),
        ("app=web", True),
        ("app == web , size", True),
        ("app=web,gone", False),
        ("app!=web", False),
        ("gone!=web", True),
        ("app in (db, web)", True),
        ("gone in (web)", False),
        ("gone notin (web)", True),
        ("empty=", True),
        ("gone=", False),
        ("empty in ()", True),
        ("empty in (a,)", True),
        ("in in (notin)", True),
        ("size>4,size<6", True),
        ("size>5", False),
        ("app>0", False),
        ("gone<9", False),
    ],
)
def test_labels_match(text, matches):
    assert LabelSelector(text).matches(LABELS) is matches


@pytest.mark.parametrize(
    "text",
    [
        *("a,", ",a", "a,,b", "!a=b", "a b", "a in b", "a in (b", "a=(b)", "=b", "a===b"),
        *("a>-1", "a>b", "a>", f"a>{2**63}", "-a", "a=b-", "a/b/c", "/a", "A.com/b", "é=a"),
        *("a" * 64, f"a={'b' * 64}", f"{'a' * 254}/b"),
    ],
)
def test_a_malformed_label_selector_is_quoted_in_the_error(text):
    with pytest.raises(SelectorError) as caught:
        LabelSelector(text)
    assert repr(text) in str(caught.value)


def test_the_text_is_canonical():
    assert str(LabelSelector("z in (b, a, b), !y, x == 1")) == "x=1,!y,z in (a,b)"


def test_a_spec_of_none_matches_nothing_even_as_text_and_an_empty_one_everything():
    nothing = LabelSelector(str(LabelSelector.from_spec(None)))
    assert not nothing.matches({}) and not nothing.matches({"nothing": ""})
    assert LabelSelector.from_spec(V1LabelSelector()).matches({})


def test_a_spec_joins_labels_and_expressions():
    expressions = [
        {"key": "b", "operator": "NotIn", "values": ["2"]},
        {"key": "c", "operator": "DoesNotExist"},
    ]
    spec = {"matchLabels": {"a": "1"}, "matchExpressions": expressions}
    assert LabelSelector.from_spec(spec) == LabelSelector("a=1,b notin (2),!c")


@pytest.mark.parametrize(
    "spec",
    [
        {"app": "web"},
        {"matchExpressions": [{"key": "a", "operator": "In"}]},
        {"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]},
        {"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}]},
        {"matchLabels": {"a": "b,c"}},
    ],
)
def test_a_malformed_spec_is_refused(spec):
    with pytest.raises(SelectorError):
        LabelSelector.from_spec(spec)


TOKENS = [*"ab15", "in", "notin", *"=!<>(),- ", "==", "!=", " in (", " notin (", "x.io/a"]
soups = st.lists(st.sampled_from(TOKENS), max_size=7).map("".join)
keys, values = st.sampled_from(["a", "b", "in"]), st.sampled_from(["", "1", "5", "a"])
requirements = st.one_of(
    st.tuples(st.sampled_from(["", "!"]), keys).map("".join),
    st.tuples(keys, st.sampled_from(["=", "==", " != ", ">", "<"]), values).map("".join),
    st.builds(
        "{} {} ({})".format,
        keys,
        st.sampled_from(["in", "notin"]),
        st.lists(values, max_size=2).map(",".join),
    ),
)
selectors = st.lists(requirements, max_size=3).map(",".join)


@given(st.one_of(st.text(), soups, selectors))
def test_any_text_is_refused_clearly_or_survives_a_round_trip(text):
    for parse in (LabelSelector, FieldSelector):
        try:
            selector = parse(text)
        except SelectorError:
            continue
        assert parse(str(selector)) == selector


def test_label_selectors_mean_what_they_mean_to_the_server(kube_client, kube_namespace):
    samples = [{}, {"a": ""}, {"a": "1"}, {"a": "5", "b": "a"}, {"b": "1", "in": "a"}]
    for number, labels in enumerate(samples):
        body = {"metadata": {"name": str(number), "labels": labels}}
        kube_client.create(V1ConfigMap, body, namespace=kube_namespace)

    def theirs(text):
        path = f"/api/v1/namespaces/{kube_namespace}/configmaps"
        try:
            body = kube_client._dispatcher.read(Request("GET", path, {"labelSelector": text}))
        except BadRequest:
            return None
        return [int(item["metadata"]["name"]) for item in _json.decode(body, path)["items"]]

    @given(st.one_of(soups, selectors))
    def compare(text):
        try:
            selector = LabelSelector(text)
        except SelectorError:
            assert theirs(text) is None
        else:
            ours = [number for number, labels in enumerate(samples) if selector.matches(labels)]
            assert theirs(text) == theirs(str(selector)) == ours

    compare()


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("spec.nodeName=a\\,b\\=c", True),
        ("spec.hostNetwork==true,,metadata.name!=b", True),
        ("status.phase=", True),
        ("status.phase!=", False),
        ("metadata.name= a", False),
    ],
)
def test_fields_match(text, matches):
    body = {"metadata": {"name": "a"}, "spec": {"nodeName": "a,b=c", "hostNetwork": True}}
    assert FieldSelector(text).matches(Object.of(V1Pod, body)) is matches


@pytest.mark.parametrize("text", ["a", "a=b=c", "a=b\\n", "a=b\\"])
def test_a_malformed_field_selector_is_refused(text):
    with pytest.raises(SelectorError, match="field selector"):
        FieldSelector(text)
