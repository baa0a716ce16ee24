"""`load_manifests` must read each file as the real kubectl does."""

import codecs
import json
import random
from pathlib import Path

import pytest

from pyclientgo import _yaml, load_manifests
from pyclientgo.errors import DecodeError
from tests.manifests.samples import head, thing, write

WORDS = """
    = on On oN off y Y n yes yEs NO true tRUE ~ null Null nULL None << - -- + . .. _1 1_ 1__0
    0 -0 +1 0644 0o644 0O644 -0o7 0o8 089 00 0_7 0x1F 0X1f -0x1f 0x 0xg 0b11 -0b11 0b-1 0b2 1_000
    1e3 1E3 1e+3 1.e3 1e e3 1.0 1.10 -0.0 .5 -.5 5. .5_0 ._5 -._5 1_0.5 1e-7 1e21 1e999 1e-999
    0x1p3 12:30 1:2:3 190:20:30.15 1.2.3 1,000 10% 500m 1Gi 1.5e3Ki
    .inf -.INF +.Inf .iNF .nan .NaN -.nan inf NaN Infinity 3.14159265358979 1000000.0 0.00001 1e39
    9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808
    -9223372036854775809 18446744073709551615 18446744073709551616 0xFFFFFFFFFFFFFFFFF
    1234567890123456789.0 0777777777777777777777777 123456789012345678901234567890 ٣
    2024-01-31 2024-1-1 2024-01-31T12:00:00Z 2024-01-31t12:00:00.50+01:00 2024-13-45
"""
SCALARS = [
    *WORDS.split(),
    *["", "2024-01-31 12:00:00", "'on'", '"1"', "'<<'", "1" * 300, "1" * 900, "0" * 900 + "7"],
    *["!!str 1", "!!int '1'", "!!int 1.5", "!!int x", "!!float 1", "!!float x", "!!bool 'on'"],
    *["!!bool 1", "!!null ''", "!!null x", "!!timestamp 2024-01-31", "!!timestamp x", "! 12"],
    *["!!binary aGk=", "!!binary aGk", "!!binary 'a Gk='", "!Ref 12", "!!python/name:os.sep ''"],
    *[r'"\x41\u00e9\U0001F600\N\_\e\0"', r'"\ud83d\ude00"', r'"\q"', "a #b", "a#b", "{{ x }}"],
]
STRUCTURES = [
    "a: 1\nb: 2\na: 3",
    "a: {x: 1}\na: {y: 2}",
    "on: 1\nyes: 2",
    "base: &b {p: 1, q: 1}\nv: {<<: *b, p: 2}",
    "base: &b {p: 1, q: 1}\nv: {p: 2, <<: *b}",
    "a: &a {p: 1}\nb: &b {p: 2, q: 2}\nv: {<<: [*a, *b]}\nw: {<<: *a, <<: *b}",
    "a: &a {<<: {p: 1}, q: 2}\nv: {<<: *a}\nw: {!!merge <<: *a}\nx: {'<<': *a}",
    "l: &l [{p: 1}]\nv: {<<: *l}",
    "v: {<<: 1}",
    "v: {<<: [[]]}",
    "v: {<<: []}",
    "v:\n  <<:",
    "a: &x 1\nb: *x\nc: &x 2\nd: *x\n*x : key",
    "a: &x [&x 1, *x]\nb: *x",
    "a: &x [*x]",
    "a: *nowhere",
    "? [a]\n: 1",
    "v: !!set {a, b}\nw: !!omap [a: 1]\nx: !!str [1]",
    "v: !!binary |\n  aGVs\n  bG8=\n",
    "v: |\n  no newline at the end",
    "v: |+\n  kept\n\n---\n",
    "v: >-\n  one\n  two\n\n  ---\n  # three\n",
    "v: |\r\n  one\r\n  two\r\n",
    'v: "one\n---\ntwo"',
    "v: a\n  b\n\n  c",
    "v:\n\tw: 1",
    "v:\t1\t# tabs",
    "v: a\x07",
    "v: a\N{LINE SEPARATOR}  b\nw: \N{NO-BREAK SPACE}1",
]

A, B = head("a") + "text: |\n  Zoë 🙂\n", head("b")
JSON_A, JSON_B = json.dumps(thing("a", v=[1.0, 1e3, 0.5, 2**63, "🙂/\x7f"])), json.dumps(thing("b"))
CRLF = f"{A}---\n{B}".replace("\n", "\r\n")


def listed(*items, kind="List", version="v1"):
    return {"apiVersion": version, "kind": kind, "items": list(items)}


FILES = {
    "separators": f"---\n{A}--- # next\n{B}---\t \n{A}---#tight\n{B}---",
    "empty documents": f"# top\n---\n---\n\n---\n# none\n---\nnull\n---\n{A}---\n~\n---\n{B}",
    "end markers": f"{A}...\n---\n{B}...\n",
    "CRLF": CRLF,
    "byte-order mark": CRLF.encode("utf-8-sig"),
    "joined files with marks": f"\ufeff{A}---\n\ufeff{B}",
    "UTF-16": codecs.BOM_UTF16_LE + CRLF.encode("utf-16-le"),
    "big-endian UTF-16": codecs.BOM_UTF16_BE + CRLF.encode("utf-16-be"),
    "indented": "".join(f"  {line}\n" for line in A.splitlines()),
    "JSON": JSON_A.replace("/", r"\/"),
    "JSON with tabs": json.dumps(thing(), indent="\t").encode("utf-16"),
    "JSON with a long key": json.dumps(thing(v={"k" * 2000: 1})),
    "JSON with a repeated key": JSON_B[:-1] + ', "v": 1, "v": 2}',
    "JSON with a last comma": JSON_B[:-1] + ",}",
    "JSON in a row": f"\n{JSON_A}\n{JSON_B} null {JSON_A}{JSON_B}\n",
    "JSON, then YAML": f"{JSON_A}\n---\n{B}---\n{JSON_B}\n",
    "YAML in braces": "{apiVersion: v1, kind: Pod, metadata: {name: a}, v: on}\n---\n" + B,
    "a List": _yaml.dump(listed(thing("a"), thing("b"))) + f"---\n{A}",
    "a List in JSON": json.dumps(listed(thing("a"), thing("b"))),
    "a typed List": json.dumps(listed({"metadata": {"name": "a"}}, thing("b"), kind="PodList")),
    "a list in lower case": json.dumps(listed(thing("a"), thing("b"), kind="list")),
    "empty Lists": f"{_yaml.dump(listed())}---\napiVersion: v1\nkind: List\nitems:\n---\n{A}",
    "a kind that only ends in List": A.replace("Thing", "AllowList"),
}
YAML_THAT_STARTS_LIKE_JSON = ("JSON with a last comma", "JSON, then YAML", "YAML in braces")
REFUSED = {
    "text after a separator": f"{A}--- {JSON_B}\n",
    "four dashes": f"{A}----\n{B}",
    "an alias into another document": f"{A}v: &x 1\n---\n{B}v: *x\n",
    "no kind": "apiVersion: v1\nmetadata: {name: a}\n",
    "an empty mapping": f"{A}---\n{{}}\n",
    "an array": f"[{JSON_B}]",
    "text": "hello\n",
    "an item that is text": json.dumps(listed("a")),
    "an item with no kind": json.dumps(listed({"metadata": {"name": "a"}})),
    "a List in a List": json.dumps(listed(listed(thing("a"), thing("b")), thing("c"))),
    "items that are no list": "apiVersion: v1\nkind: List\nitems: {a: 1}\n",
    "JSON that is cut off": JSON_A[:-9],
    "YAML after JSON in a row": f"{JSON_A}\n{JSON_B}\n---\n{A}",
}


def exactly(value):
    """Return JSON text for a strict comparison, since Python's `==` equates 1, 1.0 and True."""
    return json.dumps(value, sort_keys=True)


@pytest.fixture
def compare(kubectl, tmp_path):
    """A function that checks that kubectl and we read each fragment alike, or both refuse it."""

    def compare(fragments):
        ours = {}
        for number, fragment in enumerate(fragments):
            path = write(tmp_path / f"{number}.yaml", head(number) + fragment)
            try:
                ours[fragment] = exactly(load_manifests(path)[0])
            except DecodeError:
                ours[fragment] = None
        theirs = dict.fromkeys(fragments)
        for body in kubectl(tmp_path)[0]:
            theirs[fragments[int(body["metadata"]["name"])]] = exactly(body)
        assert {f: (ours[f], theirs[f]) for f in fragments if ours[f] != theirs[f]} == {}
        assert sum(map(bool, theirs.values())) > len(fragments) / 2

    return compare


def test_scalars_as_values(compare):
    compare([f"v: {scalar}\n" for scalar in SCALARS])


def test_scalars_as_keys(compare):
    compare([f"v:\n  ? {scalar}\n  : 1\n" for scalar in SCALARS])


def test_keys_merges_aliases_and_blocks(compare):
    compare(STRUCTURES)


def random_words(count):
    rng = random.Random(1)
    pieces = [*"0001789+-._eExXoObB:af", "0x", "0b", "0o", "inf", "922337203685477580"]
    return sorted({"".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(count)})


def test_random_words_that_look_like_numbers(compare):
    compare([form.format(word) for word in random_words(800) for form in ("v: {}\n", "{}: 1\n")])


def test_random_documents_with_merges_and_aliases(compare):
    rng = random.Random(2)

    def value(depth):
        anchor = rng.choice(["", "", "", "&m ", "&s "])
        match rng.randrange(5 if depth < 3 else 3):
            case 0:
                return rng.choice(["*m ", "*s "])
            case 1 | 2:
                return anchor + rng.choice(["on", "010", "1e2", "~", "'1'", "text"])
            case 3:
                return f"{anchor}[{', '.join(value(depth + 1) for _ in range(rng.randrange(3)))}]"
        return anchor + mapping(depth + 1)

    def mapping(depth):
        def entry():
            if rng.random() < 0.3:
                return "<<: " + rng.choice(["*m ", "{p: 5}", "[{q: 6}, *m ]"])
            return f"{rng.choice(['p', 'q', 'y', 'true', '1', '0x1'])}: {value(depth)}"

        return "{" + ", ".join(entry() for _ in range(rng.randrange(5))) + "}"

    compare(sorted({f"m: &m {{p: 0, q: 0}}\ns: &s 1\nv: {mapping(0)}\n" for _ in range(500)}))


def test_what_we_write_is_read_back_unchanged(kubectl, tmp_path):
    words = [*SCALARS, *random_words(800)]
    body = thing(texts={word: word for word in words}, others=[1, 0.5, 1e30, True, None])
    path = write(tmp_path / "written.yaml", _yaml.dump(body))
    assert kubectl(path) == ([body], "")
    assert load_manifests(path) == [body]


@pytest.mark.parametrize("form", FILES)
def test_a_form_of_the_file(kubectl, control_plane, tmp_path, form):
    if form in YAML_THAT_STARTS_LIKE_JSON and control_plane.version < (1, 34):
        pytest.skip("an older kubectl, such as 1.29, reads the whole file as JSON and refuses it")
    path = write(tmp_path / "any.name", FILES[form])
    theirs, complaints = kubectl(path)
    assert theirs and not complaints
    assert exactly(load_manifests(path)) == exactly(theirs)


@pytest.mark.parametrize("form", REFUSED)
def test_a_file_that_both_refuse(kubectl, tmp_path, form):
    path = write(tmp_path / "bad.yaml", REFUSED[form])
    assert kubectl(path)[1]
    with pytest.raises(DecodeError, match=r"bad.yaml, line \d"):
        load_manifests(path)


@pytest.mark.parametrize(
    ("content", "damaged", "problem"),
    [
        (f"{head()}v: Zoë".encode("latin-1"), thing(v="Zo\ufffd"), "line 4: .*save the file as"),
        (f"{head()}v: !!binary /w==", thing(v="\ufffd"), "line 4, .*must be UTF-8"),
        (json.dumps(thing(v="\ud83d")), thing(v="\ufffd"), "line 1: .*half of a surrogate"),
        (f"{head('a')}...\n{head('b')}", thing("a"), "line 5, .*document start"),
    ],
)
def test_where_kubectl_loses_data_we_raise(kubectl, tmp_path, content, damaged, problem):
    path = write(tmp_path / "lossy.yaml", content)
    assert kubectl(path) == ([damaged], "")
    with pytest.raises(DecodeError, match=problem):
        load_manifests(path)


@pytest.mark.parametrize("recursive", [False, True])
def test_a_folder(kubectl, tmp_path, recursive):
    folder = tmp_path / "deploy"
    names = "b.yaml 10.yml 9.json Z.yaml é.yaml .hidden.yaml .yaml a/z.yaml a.yaml a-b.yaml"
    names += " a/deep/x.yml d.yaml/in.yaml UPPER.YAML notes.txt b.yaml.bak ../outside/o.yaml"
    for name in names.split():
        write(folder / name, head(name))
    (folder / "link.yaml").symlink_to(tmp_path / "outside/o.yaml")
    (folder / "linked").symlink_to(tmp_path / "outside")
    (folder / "a/loop").symlink_to(folder)
    theirs, complaints = kubectl(folder, f"--recursive={recursive}")
    assert (len(theirs), complaints) == (13 if recursive else 10, "")
    assert load_manifests(folder, recursive=recursive) == theirs


def test_the_manifests_of_the_examples(kubectl):
    folder = Path(__file__).parents[2] / "examples/volcano/manifests"
    theirs, complaints = kubectl(folder, "--recursive")
    assert theirs and not complaints
    assert exactly(load_manifests(folder, recursive=True)) == exactly(theirs)
