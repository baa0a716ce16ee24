"""Job specs whose Pods get into each kind of trouble on a real node."""

from examples.cronjob.explain import Cause

ABSENT_IMAGE = "127.0.0.1:1/absent:1"  # the node's own loopback, where nothing listens
SLEEP = "exec sleep 3600"
EAT_MEMORY = "sleep 1; exec tail /dev/zero"  # tail keeps a whole line, and this has no end
SMALL = {"limits": {"memory": "32Mi"}, "requests": {"memory": "1Mi"}}

STUCK, FAILING = Cause.PODS_NOT_RUNNING, Cause.PODS_FAILING
# What `explain` must say of each: the cause, a part of its evidence, and a part of its remedy.
EXPECTED = {
    "bad-image": (STUCK, "container main cannot start (ImagePullBackOff", "imagePullSecrets"),
    "bad-init-image": (STUCK, "init container prepare cannot start (ImagePull", "image's name"),
    "bad-sidecar-image": (STUCK, "sidecar proxy cannot start (ImagePull", "image's name"),
    "oom-restarted": (FAILING, "main was OOMKilled, with a memory limit of 32Mi. Rest", "memory"),
    "oom-replaced": (FAILING, "main was OOMKilled, with a memory limit of 32Mi", "memory"),
    "oom-failed": (Cause.JOB_FAILED, "main was OOMKilled", "memory"),
    "crash-loop": (FAILING, "container main exited with status 3", "--previous"),
    "init-crash-loop": (FAILING, "init container prepare exited with status 4", "logs"),
    "init-failed": (FAILING, "init container prepare exited with status 4", "logs"),
    "init-hangs": (STUCK, "init container prepare has not finished", "logs"),
    "sidecar-crash-loop": (FAILING, "sidecar proxy exited with status 5", "logs"),
    "sidecar-not-started": (STUCK, "Startup probe failed", "logs"),
    "sidecar-outlives": (Cause.SIDECAR_RUNNING, "but proxy is still running", "initContainers"),
    "sidecar-outlives-failure": (Cause.SIDECAR_RUNNING, "proxy is still running", "initContainers"),
    "no-command": (STUCK, "stat /absent: no such file", "command"),
    "no-config-map": (STUCK, 'configmap "absent" not found', "Create the ConfigMap"),
    "no-secret": (STUCK, 'secret "absent" not found', "volume needs"),
    "no-claim": (STUCK, 'persistentvolumeclaim "absent" not found', "volume claims"),
    "unschedulable": (STUCK, "Insufficient cpu", "requests"),
    "gated": (STUCK, "scheduling gates", "Release it"),
    "evicted": (FAILING, "Evicted: Usage of EmptyDir volume", "storage"),
    "no-account": (STUCK, 'serviceaccount "absent" not found', "ServiceAccount"),
    "over-quota": (STUCK, "exceeded quota", "quota"),
    "against-security": (STUCK, "violates PodSecurity", "admission rule"),
}


def job_specs(image):
    """By name. The last two need a namespace that refuses their Pods."""

    def container(script=SLEEP, name="main", **fields):
        pull = {"image": image, "imagePullPolicy": "IfNotPresent"}
        return {"name": name, **pull, "command": ["sh", "-c", script], **fields}

    def job(*containers, restart="Never", retries=50, **pod):
        pod |= {"containers": containers or [container()], "restartPolicy": restart}
        pod |= {"terminationGracePeriodSeconds": 1, "automountServiceAccountToken": False}
        return {"backoffLimit": retries, "template": {"spec": pod}}

    def mounting(**volume):
        mounts = [{"name": "data", "mountPath": "/data"}]
        return job(container(volumeMounts=mounts), volumes=[{"name": "data", **volume}])

    def init(script="true", **fields):
        return [container(script, "prepare", **fields)]

    def sidecar(script=SLEEP, **fields):
        return [container(script, "proxy", restartPolicy="Always", **fields)]

    hog = container(EAT_MEMORY, resources=SMALL)
    scratch = {"name": "data", "emptyDir": {"sizeLimit": "1Mi"}}
    writer = container(
        f"head -c 4M /dev/zero >/data/big; {SLEEP}",
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
    )
    return {
        "healthy": job(initContainers=[*init(), *sidecar()]),
        "bad-image": job(container(image=ABSENT_IMAGE)),
        "bad-init-image": job(initContainers=init(image=ABSENT_IMAGE)),
        "bad-sidecar-image": job(initContainers=sidecar(image=ABSENT_IMAGE)),
        "oom-restarted": job(hog, restart="OnFailure"),
        "oom-replaced": job(hog),
        "oom-failed": job(hog, retries=0),
        "crash-loop": job(container("exit 3"), restart="OnFailure"),
        "init-crash-loop": job(initContainers=init("exit 4"), restart="OnFailure"),
        "init-failed": job(initContainers=init("exit 4")),
        "init-hangs": job(initContainers=init(SLEEP)),
        "sidecar-crash-loop": job(initContainers=sidecar("sleep 1; exit 5")),
        "sidecar-not-started": job(
            initContainers=sidecar(
                startupProbe={"tcpSocket": {"port": 1}, "failureThreshold": 1000}
            )
        ),
        "sidecar-outlives": job(container("true"), container(name="proxy")),
        "sidecar-outlives-failure": job(container("exit 3"), container(name="proxy")),
        "no-command": job(container(command=["/absent"])),
        "no-config-map": job(container(envFrom=[{"configMapRef": {"name": "absent"}}])),
        "no-secret": mounting(secret={"secretName": "absent"}),
        "no-claim": mounting(persistentVolumeClaim={"claimName": "absent"}),
        "unschedulable": job(container(resources={"requests": {"cpu": "10000"}})),
        "gated": job(schedulingGates=[{"name": "example.com/wait"}]),
        "evicted": job(writer, volumes=[scratch]),
        "no-account": job(serviceAccountName="absent"),
        "over-quota": job(),
        "against-security": job(),
    }
