"""cloudcoil: an Application with one controller. It needs Python 3.14.

Its `ensure` takes the place of a server-side apply. That reads the child from the server before it
writes, so the cache is asked first, as in the other subjects. Returning the edited Deployment is
how a reconcile writes its status.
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
