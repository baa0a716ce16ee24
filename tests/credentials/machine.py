"""A user's kubeconfig, tokens and plugins, which both our client and the real kubectl read."""

import base64
import json
import os
import re
import subprocess
import traceback
from contextlib import contextmanager

import pytest
import yaml

from pyclientgo.client import Client, _config
from pyclientgo.objects import Resource

REVIEW = Resource("authentication.k8s.io/v1", "SelfSubjectReview")
CONFIG_MAPS = Resource("v1", "ConfigMap")
EXEC_V1 = "client.authentication.k8s.io/v1"
ALICE = "system:serviceaccount:default:alice"
BOB = "system:serviceaccount:default:bob"
STALE = "stale-0c2f7b1e9d4a"  # a token that the server does not know
PASSWORD = "pass-7e1d93b6a0f5"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def user_info(client):
    return client.create(REVIEW, {}).field("status", "userInfo")


def whoami(client):
    return user_info(client)["username"]


def client_on(clock, kubeconfig=None):
    """A client that uses `clock` to decide when its credentials expire or are reloaded."""
    if kubeconfig is None:
        return Client(_config.from_environment(clock=clock))
    return Client(_config.from_kubeconfig(kubeconfig, clock=clock))


class Accounts:
    """Tokens for the administrator, alice and bob, and certificates for carol and dave."""

    def __init__(self, plane):
        def read(path, kind):
            return yaml.safe_load(path.read_text())[f"{kind}s"][0][kind]

        def pair(name):
            user = read(plane.kubeconfig_for(user=name, groups=["crew"]), "user")
            fields = (user["client-certificate-data"], user["client-key-data"])
            return [base64.b64decode(field).decode() for field in fields]

        cluster = read(plane.kubeconfig, "cluster")
        self.authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.admin = read(plane.kubeconfig, "user")["token"]
        self.alice = read(plane.kubeconfig_for("default/alice"), "user")["token"]
        self.bob = read(plane.kubeconfig_for("default/bob"), "user")["token"]
        self.carol, self.carol_key = pair("carol")
        self.dave, self.dave_key = pair("dave")

    @property
    def secrets(self):
        """A recognisable piece of each secret, in each encoding in which it is written."""
        keys = (self.carol_key, self.dave_key)
        return [
            *(token[-16:] for token in (self.admin, self.alice, self.bob, STALE, PASSWORD)),
            *(key.splitlines()[1][16:40] for key in keys),
            *(b64(key)[64:96] for key in keys),
        ]


class UserMachine:
    """A folder for a user's files, with checks that compare our client with kubectl."""

    def __init__(self, plane, accounts, folder):
        self.plane = plane
        self.accounts = accounts
        self.folder = folder

    def write(self, name, content):
        """Replace a file atomically, as the kubelet does."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(path)

    def document(self, user=None, cluster=None, **context):
        """A kubeconfig as a dict, by default with alice's token and the real server.

        A value of None in `cluster` removes that field.
        """
        fields = {
            "server": self.plane.server,
            "certificate-authority-data": b64(self.accounts.authority),
            **(cluster or {}),
        }
        user = {"token": self.accounts.alice} if user is None else user
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "work",
            "clusters": [
                {"name": "lab", "cluster": {k: v for k, v in fields.items() if v is not None}}
            ],
            "users": [{"name": "me", "user": user}],
            "contexts": [{"name": "work", "context": {"cluster": "lab", "user": "me", **context}}],
        }

    def save(self, document, name="config"):
        return self.write(name, yaml.safe_dump(document, sort_keys=False))

    def kubeconfig(self, user=None, cluster=None, **context):
        return self.save(self.document(user, cluster, **context))

    def plugin(self, script='cat "$here/answer"', **fields):
        """Write an exec plugin that runs `script`, and return the kubeconfig user for it.

        The plugin adds a line to `plugin_runs` each time it runs. In `script`, `$here` is the
        machine's folder, and `$here/answer` is the file that `set_plugin_output` writes.
        """
        note = 'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> "$here/runs"'
        head = f'#!/bin/sh\nhere="{self.folder}"\n{note}\n'
        self.write("bin/login", f"{head}{script}\n").chmod(0o755)
        spec = {"apiVersion": EXEC_V1, "command": "./bin/login", "interactiveMode": "Never"}
        return {"exec": spec | fields}

    def set_plugin_output(self, version=EXEC_V1, **status):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        self.write("answer", json.dumps(answer))

    def stale_then_fresh_plugin(self):
        """A user whose plugin returns a stale token on its first run, and bob's after that."""
        self.set_plugin_output(token=self.accounts.bob)
        (self.folder / "answer").rename(self.folder / "next")
        self.set_plugin_output(token=STALE)
        return self.plugin('cat "$here/answer"; cp "$here/next" "$here/answer"')

    @property
    def plugin_runs(self):
        path = self.folder / "runs"
        return re.findall(".+", path.read_text()) if path.exists() else []

    def kubectl(self, kubeconfig, *args):
        environment = {
            "KUBECONFIG": str(kubeconfig),
            "KUBERC": "off",
            # Without this, kubectl falls back to localhost:8080.
            "KUBERNETES_MASTER": self.plane.server,
        }
        return subprocess.run(
            [self.plane.program("kubectl"), *args],
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def kubectl_user_info(self, kubeconfig, *args):
        result = self.kubectl(kubeconfig, "auth", "whoami", "-o", "json", *args)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["status"]["userInfo"]

    def same_user_as_kubectl(self, kubeconfig):
        """Check that the server sees our client and kubectl as the same user, and return it."""
        with Client.from_kubeconfig(kubeconfig) as client:
            ours = user_info(client)
        assert ours == self.kubectl_user_info(kubeconfig)
        return ours

    def assert_refused(self, kubeconfig, error, match, *, by_kubectl=True):
        """Check that our client raises `error` with this message, and that kubectl fails too."""
        with self.raises(error, match), Client.from_kubeconfig(kubeconfig) as client:
            whoami(client)
        if by_kubectl:
            assert self.kubectl(kubeconfig, "get", "--raw", "/api").returncode != 0

    @contextmanager
    def raises(self, error, match):
        """Like `pytest.raises`, and also checks that no exception in the chain holds a secret.

        That includes the exceptions that a traceback would not show.
        """
        with pytest.raises(error, match=match) as caught:
            yield caught
        self.assert_clean(caught.value)

    def assert_clean(self, error):
        while error is not None:
            self.assert_no_secret(f"{error!r} {traceback.format_exception_only(error)}")
            error = error.__cause__ or error.__context__

    def assert_no_secret(self, text):
        assert not [secret for secret in self.accounts.secrets if secret in text]
