"""cloudcoil: an Application with one controller. It needs Python 3.14.

cloudcoil's `ensure` takes the place of a server-side apply. `ensure` reads the child from the
server before writing, so the reconcile checks the cache first, as the other subjects do. A
reconcile writes the status by returning the edited Deployment.
"""

# cloudcoil is installed for another interpreter.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import sys

from cloudcoil.apimachinery import ObjectMeta
from cloudcoil.application import Application
from cloudcoil.controller import Context, update_status
from cloudcoil.models.kubernetes.apps.v1 import Deployment
from cloudcoil.models.kubernetes.core.v1 import ConfigMap

from benchmarks.operators.subjects.protocol import LABELS, WORKERS, Reporter

reporter = Reporter("cloudcoil")
app = Application("benchmark", namespace=sys.argv[-1])
deployments = app.controller(Deployment, owns=(ConfigMap,), workers=WORKERS)


@deployments.reconcile()
async def reconcile(deployment: Deployment, ctx: Context[Deployment]) -> Deployment | None:
    reporter.count_reconcile()
    data = {"image": deployment.spec.template.spec.containers[0].image}
    current = ctx.cached(ConfigMap).get(deployment.name)
    if current is None or current.data != data:
        await ctx.ensure(ConfigMap(metadata=ObjectMeta(labels=LABELS), data=data))
    generation = deployment.metadata.generation
    if deployment.status.observed_generation != generation:
        return update_status(deployment, observed_generation=generation)
    return None


if __name__ == "__main__":
    app.main(["run"])
