"""The process that runs the controllers: `python -m examples.volcano`."""

import logging
import threading
from argparse import Namespace
from collections.abc import Sequence

from examples.volcano.flags import COMPONENT, parse_flags
from examples.volcano.framework import Options, Registry, VolcanoController
from examples.volcano.garbage_collector import GarbageCollector
from examples.volcano.jobflow.controller import JobFlowController
from examples.volcano.jobtemplate import JobTemplateController
from examples.volcano.podgroup.controller import PodGroupController
from examples.volcano.quota import QuotaEnforcer
from pyclientgo import Client, Manager
from pyclientgo.clock import Clock
from pyclientgo.controller import LeaderElector
from pyclientgo.errors import Error

log = logging.getLogger(__name__)


def builtin_controllers() -> Registry:
    return Registry(
        [
            PodGroupController(),
            JobTemplateController(),
            JobFlowController(),
            GarbageCollector(),
            QuotaEnforcer(),
        ]
    )


def main(registry: Registry, argv: Sequence[str] | None = None) -> int:
    """Run until SIGTERM or SIGINT, and return the exit status. Losing the Lease is a failure."""
    flags = parse_flags(registry, argv)
    logging.basicConfig(
        level=logging.DEBUG if flags.v >= 4 else logging.INFO,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
    )
    if not flags.controllers:
        log.error("--controllers turns nothing on; for all but one, write --controllers='*,-name'")
        return 2
    try:
        with connect(flags) as client:
            build_manager(client, flags).run()
    except (Error, ValueError, OSError) as error:
        log.error("%s", error, exc_info=flags.v >= 4)
        return 1
    return 0


def connect(flags: Namespace) -> Client:
    throttle = {"qps": flags.kube_api_qps, "burst": flags.kube_api_burst}
    if flags.kubeconfig:
        return Client.from_kubeconfig(flags.kubeconfig, **throttle)
    return Client.from_environment(**throttle)


def build_manager(client: Client, flags: Namespace, clock: Clock | None = None) -> Manager:
    """A manager that, once it leads, initialises the enabled controllers and then runs them.

    `clock` times the controllers' retries and TTLs.
    """
    manager = Manager(
        client,
        name=COMPONENT,
        leader_election=_elector(client, flags) if flags.leader_elect else None,
        probes=flags.healthz_address if flags.enable_healthz else None,
        metrics=flags.listen_address if flags.enable_metrics else None,
    )
    options = Options(
        client=manager.client,
        informers=manager.informers,
        recorder=manager.recorder,
        clock=clock or Clock(),
        scheduler_names=flags.scheduler_name,
        worker_num=flags.worker_threads,
        worker_threads_for_podgroup=flags.worker_threads_for_podgroup,
        worker_threads_for_gc=flags.worker_threads_for_gc,
        max_requeue_num=flags.max_requeue_num,
        inherit_owner_annotations=flags.inherit_owner_annotations,
        workload_support=flags.workload_support,
        flags=flags,
    )

    def lead(stop: threading.Event) -> None:
        # The manager has started the factory, so each informer starts as it is asked for.
        controllers = [each for each in flags.controllers if _initialize(each, options)]
        if not controllers:
            raise Error("there is no controller to run")
        for controller in controllers:
            manager.add(controller.run)
        log.info("running %s", ", ".join(controller.name for controller in controllers))

    manager.add(lead)
    return manager


def _elector(client: Client, flags: Namespace) -> LeaderElector:
    return LeaderElector(
        client,
        f"{flags.leader_elect_resource_namespace}/{flags.leader_elect_resource_name}",
        lease_duration=flags.leader_elect_lease_duration,
        renew_deadline=flags.leader_elect_renew_deadline,
        retry_period=flags.leader_elect_retry_period,
    )


def _initialize(controller: VolcanoController, options: Options) -> bool:
    try:
        controller.initialize(options)
    except Exception as error:
        # The library's errors explain themselves. Anything else is a bug, and needs its traceback.
        is_bug = not isinstance(error, Error)
        log.error("%s is left out: %s", controller.name, error, exc_info=is_bug)
        return False
    return True
