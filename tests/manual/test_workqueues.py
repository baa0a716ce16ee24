import threading

from tests.manual.pages import block_of, code_of

PAGE = "docs/workqueues.md"


def test_the_program_syncs_its_key_and_its_assertions_hold(capsys):
    exec(code_of(PAGE), {})

    assert capsys.readouterr().out == "syncing default/blog\n"


def test_the_worker_logs_a_failure_retries_the_key_and_then_forgets_it(caplog):
    definitions, _, _ = block_of(PAGE, "def work()").partition("worker = ")
    exec(definitions, page := {})
    queue, failures_so_far, succeeded = page["queue"], [], threading.Event()

    def sync(key):
        failures_so_far.append(queue.num_requeues(key))
        if len(failures_so_far) < 3:
            raise OSError("not yet")
        succeeded.set()

    page["sync"] = sync
    worker = threading.Thread(target=page["work"])
    worker.start()
    queue.add("default/blog")
    succeeded.wait(30)
    queue.shutdown()
    worker.join()

    assert failures_so_far == [0, 1, 2] and queue.num_requeues("default/blog") == 0
    assert caplog.messages == ["default/blog failed, and will be retried"] * 2
