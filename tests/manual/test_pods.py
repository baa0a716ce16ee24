"""The page's fragments, against a mock server, since the test control plane runs no Pods."""

import ast
import asyncio
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.manual.pages import block_of
from tests.wire import conftest as wire
from tests.wire.test_exec import chatty, running
from tests.wire.test_logs import logging

PAGE = "docs/pods.md"
served_by = wire.served_by


def test_following_stops_at_the_awaited_line(served_by):
    log = "starting\ndatabase system is ready to accept connections\nlater\n"
    client, server = served_by(logging(log.encode()))
    names = {"client": client}
    exec(block_of(PAGE, "tail=100"), names)
    assert (names["text"], names["line"]) == (log, log.splitlines()[1])
    path = "/api/v1/namespaces/db/pods/postgres-0/log"
    queries = [{"container": "postgres", "tailLines": "100"}, {"follow": "true"}]
    assert server.seen == [(path, query) for query in queries]


def postgres(dump_exit_code):
    def program(container):
        if ("command", "psql") in container.query:
            container.send(1, b"1" if b"".join(container.stdin()) == b"select 1" else b"?")
            container.exit()
        else:
            container.send(1, b"-- dump")
            container.exit(dump_exit_code)

    return running(program)


def test_exec_sends_the_query_and_saves_the_dump(served_by, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = block_of(PAGE, "pg_dumpall")
    exec(example, {"client": served_by(postgres(0))[0]})
    assert capsys.readouterr().out == "0 1 \n"
    assert Path("dump.sql").read_bytes() == b"-- dump"
    with pytest.raises(subprocess.CalledProcessError):
        exec(example, {"client": served_by(postgres(1))[0]})


def test_the_asyncio_calls(served_by, capsys):
    for_logs, for_exec = served_by(logging(b"one\ntwo\n"))[0], served_by(running(chatty))[0]
    aio = SimpleNamespace(logs=for_logs.aio.logs, exec=for_exec.aio.exec)  # each has its own mock
    names = {"client": SimpleNamespace(aio=aio), "key": "db/postgres-0"}
    example = block_of(PAGE, "async for")
    asyncio.run(eval(compile(example, PAGE, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
    assert names["text"] == capsys.readouterr().out == "one\ntwo\n"
    assert (names["result"].returncode, names["result"].stderr) == (42, b"oops")
