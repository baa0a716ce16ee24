"""Exec credential plugins."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil
import pytest

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, CredentialError, Stopped, TransportError, Unauthorized
from pyclientgo.testing import eventually
from tests.credentials.machine import (
    ALICE,
    BOB,
    CONFIG_MAPS,
    EXEC_V1,
    PASSWORD,
    STALE,
    b64,
    client_on,
    whoami,
)

BETA = "client.authentication.k8s.io/v1beta1"
HANG = 'echo "waiting for a browser" >&2; echo $$ > "$here/pid"; exec sleep 100'


def in_a_minute(clock):
    return (clock.now() + timedelta(minutes=1)).isoformat()


def hanging_process(machine):
    pid = machine.folder / "pid"
    return psutil.Process(int(eventually(lambda: pid.exists() and pid.read_text())))


@pytest.mark.parametrize("version", [EXEC_V1, BETA])
def test_a_token(machine, accounts, version):
    machine.set_plugin_output(
        version, token=accounts.bob, expirationTimestamp="2999-01-01T00:00:00.123456789Z"
    )
    assert (
        machine.same_user_as_kubectl(machine.kubeconfig(machine.plugin(apiVersion=version)))[
            "username"
        ]
        == BOB
    )


@pytest.mark.parametrize("token", [None, STALE])
def test_a_certificate(machine, accounts, token):
    machine.set_plugin_output(
        clientCertificateData=accounts.carol, clientKeyData=accounts.carol_key, token=token
    )
    assert machine.same_user_as_kubectl(machine.kubeconfig(machine.plugin()))["username"] == "carol"


def test_an_answer_in_yaml(machine, accounts):
    status = f"status:\n  token: {accounts.bob}"
    machine.write("answer", f"apiVersion: {EXEC_V1}\nkind: ExecCredential\n{status}")
    assert machine.same_user_as_kubectl(machine.kubeconfig(machine.plugin()))["username"] == BOB


def test_the_plugin_is_told_what_kubectl_tells_it(machine, accounts, monkeypatch):
    machine.set_plugin_output(token=accounts.bob)
    user = machine.plugin(
        'printf "%s|" "$@" "$REGION" "$(pwd)" >> "$here/told"; cat "$here/answer"',
        command="login",
        args=["two words", "$HOME; *"],
        env=[{"name": "REGION", "value": "north"}],
        provideClusterInfo=True,
        interactiveMode="IfAvailable",
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}
    cluster = {"tls-server-name": "kubernetes", "extensions": [extension]}
    monkeypatch.setenv("PATH", str(machine.folder / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(machine.folder / "bin")
    machine.same_user_as_kubectl(machine.kubeconfig(user, cluster))
    ours, theirs = map(json.loads, machine.plugin_runs)
    assert ours == theirs
    assert ours["spec"]["cluster"]["config"] == {"audience": "lab"}
    assert (
        machine.folder / "told"
    ).read_text() == f"two words|$HOME; *|north|{machine.folder}/bin|" * 2


def test_a_token_or_a_certificate_comes_before_the_plugin(machine, accounts):
    pair = {
        "client-certificate-data": b64(accounts.dave),
        "client-key-data": b64(accounts.dave_key),
    }
    for user, name in (({"token": accounts.alice}, ALICE), (pair, "dave")):
        machine.set_plugin_output(token=accounts.bob)
        with Client.from_kubeconfig(machine.kubeconfig(machine.plugin() | user)) as client:
            assert whoami(client) == name
        assert machine.plugin_runs == []
    assert (
        machine.same_user_as_kubectl(
            machine.kubeconfig(machine.plugin() | {"token": accounts.alice})
        )["username"]
        == ALICE
    )


def test_it_runs_again_on_expiry_and_not_before(machine, accounts, fake_clock):
    machine.set_plugin_output(token=accounts.alice, expirationTimestamp=in_a_minute(fake_clock))
    with client_on(fake_clock, machine.kubeconfig(machine.plugin())) as client:
        assert machine.plugin_runs == []
        assert whoami(client) == ALICE
        machine.set_plugin_output(token=accounts.bob)
        fake_clock.advance(59.5)
        assert whoami(client) == ALICE
        fake_clock.advance(0.5)
        assert whoami(client) == BOB
        fake_clock.advance(10**6)
        assert whoami(client) == BOB
    assert len(machine.plugin_runs) == 2


def test_a_renewed_certificate_gets_new_connections(machine, accounts, fake_clock):
    machine.set_plugin_output(
        clientCertificateData=accounts.carol,
        clientKeyData=accounts.carol_key,
        expirationTimestamp=in_a_minute(fake_clock),
    )
    with client_on(fake_clock, machine.kubeconfig(machine.plugin())) as client:
        assert whoami(client) == "carol"
        machine.set_plugin_output(
            clientCertificateData=accounts.dave, clientKeyData=accounts.dave_key
        )
        fake_clock.advance(60)
        assert whoami(client) == "dave"


def test_it_runs_again_on_a_401_and_the_call_succeeds(machine, fake_clock):
    user = machine.stale_then_fresh_plugin()
    with client_on(fake_clock, machine.kubeconfig(user)) as client:
        assert whoami(client) == BOB
    assert len(machine.plugin_runs) == 2


@pytest.mark.parametrize(
    ("script", "error", "runs"),
    [('cat "$here/answer"', Unauthorized, 9), ("exit 1", CredentialError, 8)],
)
def test_a_plugin_that_does_not_help_is_not_run_in_a_loop(
    machine, accounts, fake_clock, script, error, runs
):
    machine.set_plugin_output(token=STALE)
    with client_on(fake_clock, machine.kubeconfig(machine.plugin(script))) as client:
        for _ in range(100):
            with pytest.raises(error):
                whoami(client)
            fake_clock.advance(1)
        # The plugin runs at 0, 1, 3, 7, 15, 31, 61 and 91 s. If it returns a token, it also runs
        # again straight after the first rejection.
        assert len(machine.plugin_runs) == runs
        machine.set_plugin_output(token=accounts.bob)
        machine.plugin()
        fake_clock.advance(30)
        assert whoami(client) == BOB


def test_a_credential_that_arrives_already_expired_is_warned_about(
    machine, accounts, fake_clock, caplog
):
    machine.set_plugin_output(token=accounts.bob, expirationTimestamp="2001-01-01T00:00:00Z")
    with client_on(fake_clock, machine.kubeconfig(machine.plugin())) as client:
        assert [whoami(client) for _ in range(3)] == [BOB] * 3
    assert len(machine.plugin_runs) == 1
    assert "check the clock" in caplog.text


def test_a_hanging_plugin_is_ended_after_a_minute(machine, fake_clock):
    with (
        ThreadPoolExecutor() as pool,
        client_on(fake_clock, machine.kubeconfig(machine.plugin(HANG))) as c,
    ):
        call = pool.submit(whoami, c)
        process = hanging_process(machine)
        fake_clock.advance(60)
        with machine.raises(CredentialError, "did not finish within 60 s: waiting for a browser"):
            call.result(30)
    assert not process.is_running()


def test_closing_the_client_ends_the_plugin_and_frees_every_caller(machine):
    path = machine.kubeconfig(machine.plugin(HANG))
    with ThreadPoolExecutor() as pool, Client.from_kubeconfig(path) as client:
        calls = [pool.submit(whoami, client) for _ in range(3)]
        process = hanging_process(machine)
        client.close()
        assert [type(call.exception(30)) for call in calls] == [Stopped] * 3
    assert not process.is_running()


def test_an_agent_that_the_plugin_leaves_behind_is_not_waited_for(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    user = machine.plugin('sleep 100 & echo $! > "$here/pid"; cat "$here/answer"')
    with Client.from_kubeconfig(machine.kubeconfig(user)) as client:
        assert whoami(client) == BOB
    hanging_process(machine).kill()  # raises if the agent is no longer running


def test_all_output_is_read_although_an_agent_keeps_the_pipes_open(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    padding = "head -c 500000 /dev/zero | tr '\\0' ' '"  # more than a pipe holds
    user = machine.plugin(f'sleep 100 & echo $! > "$here/pid"; {padding}; cat "$here/answer"')
    with Client.from_kubeconfig(machine.kubeconfig(user)) as client:
        assert whoami(client) == BOB
        assert "pyclientgo-plugin" not in [thread.name for thread in threading.enumerate()]
    hanging_process(machine).kill()


def test_a_plugin_that_ignores_sigterm_is_killed(machine):
    path = machine.kubeconfig(machine.plugin(f"trap '' TERM; {HANG}"))
    with Client.from_kubeconfig(path) as client:
        times_out(client)
        process = hanging_process(machine)
    eventually(lambda: not process.is_running())


def test_cancelling_a_call_ends_its_wait_but_not_the_plugin(machine, accounts):
    async def cancel_while_the_plugin_runs(client):
        task = asyncio.create_task(client.aio.resolve(CONFIG_MAPS))
        await asyncio.to_thread(hanging_process, machine)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    machine.set_plugin_output(token=accounts.bob)
    path = machine.kubeconfig(machine.plugin(SLOW + 'cat "$here/answer"'))
    with Client.from_kubeconfig(path) as client:
        asyncio.run(cancel_while_the_plugin_runs(client))
        eventually(lambda: "pyclientgo-aio" not in [t.name for t in threading.enumerate()])
        machine.write("go", "")
        assert whoami(client) == BOB
    assert len(machine.plugin_runs) == 1


@pytest.mark.parametrize(
    ("script", "fields", "problem"),
    [
        ("echo 'SSO session expired' >&2; exit 3", {}, "exited with status 3: SSO session expired"),
        ("kill -9 $$", {}, "died of signal 9"),
        ("true", {}, "it printed nothing"),
        (f"echo {STALE}", {}, "not an ExecCredential"),
        (f"""echo '{{"status": {{"token": "{STALE}"'""", {}, "not JSON"),
        ('cat "$here/answer"', {"apiVersion": BETA}, "expected an ExecCredential of .*v1beta1"),
        ("", {"command": "./gone", "installHint": "See the wiki."}, "not found. See the wiki."),
        ("", {"command": "./answer"}, "cannot be started.*Permission denied"),
        ("", {"interactiveMode": "Always"}, "not a terminal"),
        ("", {"interactiveMode": None}, "interactiveMode must be set"),
        ("", {"apiVersion": "client.authentication.k8s.io/v1alpha1"}, "apiVersion: must be"),
    ],
)
def test_a_failure_is_reported(machine, accounts, script, fields, problem):
    machine.set_plugin_output(token=accounts.bob)
    machine.assert_refused(
        machine.kubeconfig(machine.plugin(script, **fields)), ConfigError, problem
    )


def test_answers_with_no_usable_credential(machine, accounts):
    path = machine.kubeconfig(machine.plugin())
    for status, problem in [
        ({}, "neither a token nor a certificate"),
        ({"clientKeyData": accounts.carol_key}, "must come together"),
        ({"clientCertificateData": accounts.dave, "clientKeyData": accounts.carol_key}, "match"),
        ({"token": accounts.bob, "expirationTimestamp": "soon"}, "expirationTimestamp"),
    ]:
        machine.set_plugin_output(**status)
        machine.assert_refused(path, CredentialError, problem)


def test_endless_output_is_cut_off(machine):
    path = machine.kubeconfig(machine.plugin("head -c 3000000 /dev/zero; exec sleep 100"))
    machine.assert_refused(path, CredentialError, "printed more than 1 MiB", by_kubectl=False)


def test_a_traced_script_does_not_put_secrets_into_the_error(machine, accounts):
    machine.set_plugin_output(token=accounts.bob, clientKeyData=accounts.carol_key)
    script = 'echo "using $API_SECRET" >&2; tee /dev/stderr < "$here/answer"; exit 1'
    user = machine.plugin(script, env=[{"name": "API_SECRET", "value": PASSWORD}])
    machine.assert_refused(
        machine.kubeconfig(user), CredentialError, r"using \[hidden\]", by_kubectl=False
    )


def test_a_login_prompt_reaches_the_user(machine, accounts, capsys):
    machine.set_plugin_output(token=accounts.bob)
    path = machine.kubeconfig(machine.plugin('echo "Enter code WXYZ" >&2; cat "$here/answer"'))
    with Client.from_kubeconfig(path) as client:
        whoami(client)
    assert capsys.readouterr().err == "Enter code WXYZ\n"


SLOW = 'echo $$ > "$here/pid"; until [ -e "$here/go" ]; do sleep 0.02; done; '


def times_out(client, match="timed out, waiting for new credentials"):
    with client.deadline(0.1), pytest.raises(TransportError, match=match) as caught:
        whoami(client)
    assert not caught.value.maybe_applied


def test_a_plugin_that_is_slower_than_every_deadline_still_succeeds(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    with Client.from_kubeconfig(
        machine.kubeconfig(machine.plugin(SLOW + 'cat "$here/answer"'))
    ) as c:
        for _ in range(3):
            times_out(c)
        machine.write("go", "")
        assert whoami(c) == BOB
    assert len(machine.plugin_runs) == 1


def test_a_deadline_ends_the_wait_for_another_threads_plugin(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    path = machine.kubeconfig(machine.plugin(SLOW + 'cat "$here/answer"'))
    with ThreadPoolExecutor() as pool, Client.from_kubeconfig(path) as client:
        patient = pool.submit(whoami, client)
        hanging_process(machine)
        times_out(client)
        machine.write("go", "")
        assert patient.result(30) == BOB


def test_closing_the_client_ends_a_plugin_that_nobody_waits_for(machine):
    with Client.from_kubeconfig(machine.kubeconfig(machine.plugin(HANG))) as client:
        times_out(client)
        process = hanging_process(machine)
    eventually(lambda: not process.is_running())


def test_the_end_of_the_program_ends_a_plugin_that_nobody_waits_for(machine):
    program = """if True:
        import sys, pyclientgo
        client = pyclientgo.Client.from_kubeconfig(sys.argv[1])
        try:
            with client.deadline(0.1):
                client.resolve(pyclientgo.Resource("v1", "Pod"))
        except pyclientgo.errors.TransportError:
            sys.stdin.read()
    """
    command = [sys.executable, "-c", program, machine.kubeconfig(machine.plugin(HANG))]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        plugin = hanging_process(machine)
    assert process.returncode == 0
    eventually(lambda: not plugin.is_running() or plugin.status() == psutil.STATUS_ZOMBIE)


def test_a_failure_that_nobody_waits_for_is_logged(machine, caplog):
    path = machine.kubeconfig(machine.plugin(SLOW + "echo 'SSO is down' >&2; exit 1"))
    with Client.from_kubeconfig(path) as client:
        times_out(client)
        machine.write("go", "")
        eventually(lambda: "exited with status 1: SSO is down" in caplog.text)


@pytest.mark.parametrize("token", ["d", "$i"], ids=["one short token", "many tokens"])
def test_hiding_secrets_cannot_inflate_the_message(machine, token):
    script = f'for i in $(seq 200); do echo "\\"token\\": \\"{token}\\""; done; echo d >&2; exit 1'
    path = machine.kubeconfig(machine.plugin(script))
    machine.assert_refused(path, CredentialError, r"status 1: \[hidden\]$", by_kubectl=False)
