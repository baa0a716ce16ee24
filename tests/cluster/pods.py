"""Logs and exec against running Pods."""

import asyncio
import hashlib
import io
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from pyclientgo import Client, Resource, errors
from pyclientgo.client import _exec
from pyclientgo.testing import eventually

PODS = Resource("v1", "Pod")
FOREVER = "exec sleep 3600"
UNTIL_TOLD = "until [ -e /tmp/go ]; do sleep 0.1; done"


@pytest.fixture(scope="module")
def start(client, namespace, image):
    """Starts a Pod with a container for each script, and returns its key."""

    def start(restart="Never", **scripts):
        containers = [
            {
                "name": name,
                "image": image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["sh", "-c", script],
            }
            for name, script in scripts.items()
        ]
        spec = {"containers": containers, "restartPolicy": restart}
        spec["terminationGracePeriodSeconds"] = 1
        body = {"metadata": {"generateName": "pod-"}, "spec": spec}
        key = client.create(PODS, body, namespace=namespace).key
        eventually(lambda: client.get(PODS, key).field("status", "phase") != "Pending", 180)
        return key

    return start


@pytest.fixture(scope="module")
def quiet(start):
    return start(main=FOREVER)


def test_a_whole_log_and_its_options(client, start):
    key = start(a=f"printf 'one\\ntwo\\nthrée\\n'; {FOREVER}", b=f"echo other >&2; {FOREVER}")
    eventually(lambda: client.logs(key, container="a") == "one\ntwo\nthrée\n")
    eventually(lambda: client.logs(key, container="b") == "other\n")
    assert client.logs(key, container="a", tail=1) == "thrée\n"
    assert client.logs(key, container="a", tail=0) == ""
    assert list(client.logs(key, container="a", stream=True, since=600)) == ["one", "two", "thrée"]
    stamp, text = client.logs(key, container="b", timestamps=True).split()
    written = datetime.fromisoformat(stamp).astimezone(UTC)
    assert client.logs(key, container="b", since=written).strip() == text == "other"
    assert client.logs(key, container="b", since=written + timedelta(seconds=1)) == ""
    assert client.exec(key, ["true"], container="b").returncode == 0
    for call in (client.logs, lambda key: client.exec(key, ["true"])):
        with pytest.raises(errors.BadRequest, match="container name must be specified"):
            call(key)
        with pytest.raises(errors.NotFound):
            call(f"{key}-gone")


def test_following_outlasts_a_silence_and_ends_with_the_container(kubeconfig, client, start):
    key = start(main=f"echo first; {UNTIL_TOLD}; sleep 4; printf last")
    with (
        Client.from_kubeconfig(kubeconfig, timeout=3) as hasty,
        hasty.logs(key, follow=True) as lines,
    ):
        assert next(lines) == "first"
        client.exec(key, ["touch", "/tmp/go"])
        assert list(lines) == ["last"]


def test_a_restart_ends_the_log_and_makes_it_the_previous_one(client, start):
    key = start("Always", main=f"cat /proc/sys/kernel/random/uuid; {UNTIL_TOLD}; sleep 1")
    with client.logs(key, follow=True) as lines:
        first = next(lines)
        client.exec(key, ["touch", "/tmp/go"])
        assert list(lines) == []
    eventually(lambda: client.logs(key).strip() not in ("", first), 60)
    assert client.logs(key, previous=True) == f"{first}\n"


def test_a_long_line_comes_in_pieces(client, start):
    key = start(main="head -c 2500000 /dev/zero | tr '\\0' x; echo")
    assert [len(line) for line in client.logs(key, follow=True)] == [2**20, 2**20, 402_848]


def test_closing_ends_the_wait_for_a_silent_log(client, quiet):
    with ThreadPoolExecutor() as pool, client.logs(quiet, follow=True) as lines:
        reading = pool.submit(list, lines)
        lines.close()
        assert reading.result(5) == []


@pytest.mark.parametrize("stdin", [None, "unread"])
def test_the_outputs_and_the_exit_code(client, quiet, stdin):
    command = ["sh", "-c", "echo out; echo err >&2; exit 42"]
    result = client.exec(quiet, command, stdin=stdin)
    assert (result.returncode, result.stdout, result.stderr) == (42, b"out\n", b"err\n")
    with pytest.raises(subprocess.CalledProcessError):
        client.exec(quiet, command, stdin=stdin, check=True)
    with pytest.raises(errors.ServerError, match="no-such-program"):
        client.exec(quiet, ["no-such-program"], stdin=stdin)


def test_arguments_stay_as_they_are(client, quiet):
    words = ["a b", "", "&tty=true", "$HOME;", "é\n%41+"]
    assert client.exec(quiet, ["printf", "[%s]", *words], text=True).stdout == "".join(
        f"[{word}]" for word in words
    )


def test_input_ends_and_passes_whole_in_both_directions(client, quiet):
    assert client.exec(quiet, ["cat"], stdin=b"", timeout=30).stdout == b""
    data, copy = random.Random(1).randbytes(40_000_000), io.BytesIO()
    client.exec(quiet, ["cat"], stdin=io.BytesIO(data), stdout=copy, check=True)
    assert hashlib.sha256(copy.getvalue()).digest() == hashlib.sha256(data).digest()


def test_a_large_output_arrives_whole(client, quiet):
    for _ in range(5):
        assert len(client.exec(quiet, ["head", "-c", "20000000", "/dev/zero"]).stdout) == 20_000_000


def test_a_command_that_stops_reading_still_has_its_exit_code(client, quiet):
    command = ["sh", "-c", "head -c 1; exit 3"]
    result = client.exec(quiet, command, stdin=b"x" * 50_000, timeout=60)
    assert (result.returncode, result.stdout) == (3, b"x")
    # With much input left over, the cluster may never report the exit, to kubectl either.
    output = io.BytesIO()
    with suppress(errors.WaitTimeout):
        result = client.exec(quiet, command, stdin=b"x" * 20_000_000, stdout=output, timeout=8)
        assert result.returncode == 3
    assert output.getvalue() == b"x"


def test_endless_output_is_cut_off(client, quiet):
    with pytest.raises(errors.DecodeError, match="pass a file as stdout"):
        client.exec(quiet, ["head", "-c", "200000000", "/dev/zero"])


def test_a_timeout(client, quiet):
    with pytest.raises(errors.WaitTimeout, match="may still be running"):
        client.exec(quiet, ["sleep", "60"], timeout=1)


def test_a_silent_command_is_kept_alive_by_pings(client, quiet, monkeypatch):
    monkeypatch.setattr(_exec, "_PING_SECONDS", 0.25)
    assert client.exec(quiet, ["sleep", "4"]).returncode == 0


@pytest.mark.parametrize("stdin", [None, "unread"])
def test_a_deleted_pod_is_no_success(client, start, stdin):
    key = start(main=FOREVER)

    class Deleting:
        def write(self, data):
            client.delete(PODS, key)

    result = client.exec(key, ["sh", "-c", f"echo; {FOREVER}"], stdin=stdin, stdout=Deleting())
    assert result.returncode == 137


def test_asyncio(client, start):
    key = start(main=f"echo first; {UNTIL_TOLD}; sleep 1; echo last")

    async def main():
        async with client.aio.logs(key, follow=True) as lines:
            assert await anext(lines) == "first"
            calls = [client.aio.exec(key, ["cat"], stdin=str(n), text=True) for n in range(20)]
            assert [it.stdout for it in await asyncio.gather(*calls)] == list(map(str, range(20)))
            await client.aio.exec(key, ["touch", "/tmp/go"])
            assert [line async for line in lines] == ["last"]
        assert await client.aio.logs(key) == "first\nlast\n"

    asyncio.run(main())
