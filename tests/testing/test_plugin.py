import subprocess
import sys
from pathlib import Path

from kubernetes.client import V1ConfigMap, V1Namespace

from pyclientgo.testing import FakeClock

WITHOUT_EXTRA = "import sys; sys.modules.update(cryptography=None, rattler=None)\n"


def python(*args, **options):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)


def test_the_fixtures_give_a_client_an_empty_namespace_and_a_clock(
    kube_client, kube_namespace, fake_clock
):
    assert kube_client.get(V1Namespace, kube_namespace).field("status", "phase") == "Active"
    assert kube_client.list(V1ConfigMap, namespace=kube_namespace) == []
    assert isinstance(fake_clock, FakeClock)


def test_the_plugin_loads_nothing_heavy():
    source = WITHOUT_EXTRA + "import pyclientgo.testing.fixtures; print(*sys.modules)"
    loaded = set(python("-c", source, check=True).stdout.split())
    assert "pyclientgo.testing.fixtures" in loaded
    assert not loaded & {"kubernetes", "pydantic", "urllib3", "yaml", "msgspec"}


def test_without_the_extra_a_start_says_what_to_install():
    source = WITHOUT_EXTRA + "from pyclientgo.testing import ControlPlane; ControlPlane().start()"
    assert "pip install 'pyclientgo[testing]'" in python("-c", source).stderr


def test_this_suite_fails_on_a_leaked_thread_or_process(tmp_path):
    (tmp_path / "conftest.py").write_text(
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from tests.support import leaks\n"
        "leaks.GRACE = 0\n"
        "def pytest_configure(config): config.pluginmanager.register(leaks.LeakCheck())\n"
    )
    (tmp_path / "test_leaky.py").write_text(
        "import subprocess, threading\n"
        "def test_thread():\n"
        "    threading.Thread(target=threading.Event().wait, name='stray', daemon=True).start()\n"
        "def test_process():\n"
        "    global child; child = subprocess.Popen(['cat'], stdin=subprocess.PIPE)\n"
    )
    result = python("-m", "pytest", "--disable-plugin-autoload", cwd=tmp_path)
    assert result.returncode == 1
    assert "stray" in result.stdout
    assert "from test_leaky.py::test_thread" in result.stdout
    assert "name='cat'" in result.stdout
