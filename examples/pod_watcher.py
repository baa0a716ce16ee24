"""An informer inside an asyncio program: one task prints Pod changes, another reads the cache.

    python examples/pod_watcher.py --namespace default --selector app=web

Stop it with Ctrl-C. It needs the rights to list and watch Pods.
"""

import argparse
import asyncio
import logging
from collections import Counter
from contextlib import suppress

from kubernetes.client import V1Pod

from pyclientgo import Client, Object, SharedInformer, SharedInformerFactory
from pyclientgo.errors import Error


def phase(pod: Object[V1Pod]) -> str:
    return str(pod.field("status", "phase", default="Unknown"))


async def print_changes(pods: SharedInformer[V1Pod]) -> None:
    async for event in pods.events():  # the first events are one "added" for each existing Pod
        pod = event.object
        if event.old is None:
            print(event.type, pod.key, phase(pod), flush=True)
        elif phase(event.old) != phase(pod):
            print(event.type, pod.key, phase(event.old), "->", phase(pod), flush=True)


async def print_totals(pods: SharedInformer[V1Pod], period: float) -> None:
    while True:
        phases = Counter(map(phase, pods.lister))  # reads the cache, so there is nothing to await
        totals = ", ".join(f"{count} {name}" for name, count in sorted(phases.items()))
        stale = "" if pods.health().healthy else " (stale: the API server is not answering)"
        print(f"total: {totals or 'no Pods'}{stale}", flush=True)
        await asyncio.sleep(period)


async def watch(
    client: Client, namespaces: list[str] | None, selector: str | None, period: float = 30
) -> None:
    """Run until cancelled. The informer's threads end with the `async with` block."""
    async with SharedInformerFactory(client) as factory:
        pods = factory.informer(V1Pod, namespaces=namespaces, label_selector=selector)
        factory.start()
        await factory.synced(timeout=60)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(print_changes(pods))
            tasks.create_task(print_totals(pods, period))


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints Pods as they come, change phase and go.")
    parser.add_argument("--kubeconfig", help="default: KUBECONFIG, ~/.kube/config or in-cluster")
    parser.add_argument("--namespace", action="append", help="only this namespace; repeatable")
    parser.add_argument("--selector", help="only the Pods that match this label selector")
    args = parser.parse_args()
    logging.basicConfig(format="%(levelname)s %(name)s %(message)s")

    try:
        client = Client.from_environment(kubeconfig=args.kubeconfig)
        with client, suppress(KeyboardInterrupt):
            asyncio.run(watch(client, args.namespace, args.selector))
    except (Error, ValueError) as error:
        raise SystemExit(f"pod_watcher: {error}") from error


if __name__ == "__main__":
    main()
