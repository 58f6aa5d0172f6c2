"""Runs the Helm chart and the Compose file as they are written. It needs root, and the programs that .ci/run installs."""

import json
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import yaml
from control_plane import ControlPlane
from kubelet import Kubelet
from machines import HOST, PVW, ROOT, Machine, Machines, isolate, run, until
from watchers import Prometheus, Traces

CHART = ROOT / "deploy/helm/pvw"
VALUES = f"""
minecraft: {{enabled: true, velocitySecret: velocity}}
generateSecrets: true
store: {{s3: {{url: s3://worlds/live, endpoint: "http://{HOST}:9000", secret: s3}}}}
sims: {{min: 2, max: 6, spares: 1, shrinkAfterSeconds: 3}}
shadows: {{replicas: 1}}
proxies: {{service: {{type: NodePort}}}}
backup: {{schedule: 0 0 1 1 *, to: s3://worlds/backups}}
monitoring: {{dashboard: true}}
networkPolicy: {{metrics: [{{namespaceSelector: {{}}}}]}}
settings:
  sandbox: {{terrain: flat, creative: true}}
  partition: {{max_entities: 20, merge_after_ms: 1000}}
  telemetry: {{otlp: "{HOST}:4317"}}
"""


class Player:
    def __init__(self, *flags):
        command = [PVW, "client", "--name=ann", *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.hear("joined")

    def hear(self, kind):
        while (event := json.loads(self.process.stdout.readline()))["event"] != kind:
            assert event["event"] != "disconnected", event
        return event

    def say(self, **order):
        print(json.dumps(order), file=self.process.stdin, flush=True)
        return self

    def build(self, x):
        return self.say(op="set_block", pos=[x, 64, 5], block="stone")

    def leave(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


class Release:
    """One install of the chart, in a namespace that admits only restricted pods."""

    def __init__(self, kubelet, name, values, **secrets):
        self.kubelet, self.name, self.values = kubelet, name, values
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        kubelet.api.call("/api/v1/namespaces", "POST", {"metadata": {"name": name, "labels": labels}})
        for secret, data in secrets.items():
            kubelet.api.call(
                f"/api/v1/namespaces/{name}/secrets", "POST", {"metadata": {"name": secret}, "stringData": data}
            )
        self.helm("install", CHART, "--values", values)

    def helm(self, verb, *arguments):
        return run("helm", verb, self.name, *arguments, "--namespace", self.name)

    def kubectl(self, command):
        return run("kubectl", "--namespace", self.name, *command.split())

    def pods(self, role=None):
        return self.kubelet.pods(self.name, role)

    def sims(self):
        path = f"/apis/apps/v1/namespaces/{self.name}/deployments/{self.name}-pvw-sim"
        return self.kubelet.api.call(path)["spec"]["replicas"]

    def is_up(self, **counts):
        return all(pod.is_ready for pod in self.pods()) and all(len(self.pods(it)) == n for it, n in counts.items())

    def inside(self, *arguments):
        """As with kubectl exec."""
        coordinator = next(pod for pod in self.pods("coordinator") if pod.is_ready and not pod.is_held)
        return json.loads(run(*coordinator.command(*arguments, "--json")))

    def access(self):
        secrets = self.pods("proxy")[0].mounts
        settings = {
            "auth.key": secrets["/secrets/key"] / "key",
            "tls.cluster": secrets["/secrets/cluster"],
            "connect.trust": secrets["/secrets/clients"] / "ca.crt",
            "connect.name": "localhost",
        }
        return [f"--addr={self.name}-pvw-proxy:7400", *(f"--set={key}={value}" for key, value in settings.items())]

    def assert_probes_pass(self):
        for pod in self.pods():
            assert pod.is_held or (pod.passes("livenessProbe") and pod.passes("readinessProbe")), pod.name


def start_minio(machines):
    (machines.folder / "minio/worlds").mkdir(parents=True, exist_ok=True)
    off = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    keys = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "not-a-secret"}
    minio = machines.serve("minio", "server", "minio", "--certs-dir=none", f"--address={HOST}:9000", **off, **keys)
    until("MinIO is ready", lambda: urllib.request.urlopen(f"http://{HOST}:9000/minio/health/cluster").status)
    return minio


def the_sims_follow_a_crowd(release, traces):
    crowd = [PVW, "bench", "crowd", "--json", "--players=60", "--seconds=15", "--admin=live-pvw-admin:7401"]
    crowd = subprocess.Popen([*crowd, *release.access()], stdout=subprocess.PIPE)
    until("there are more sims", lambda: release.sims() >= 4)
    release.helm("upgrade", CHART, "--values", release.values)
    assert release.sims() >= 4
    result = json.loads(crowd.communicate()[0])
    assert [result[it] for it in ["players", "disconnects", "lost", "duplicated"]] == [60, 0, 0, 0], result
    for trace in [("join", "proxy", "admit"), ("split", "coordinator", "open"), ("handoff", "sim", "arrive")]:
        until(f"a {trace[0]} is one trace", lambda trace=trace: traces.find(*trace))
    until("there are two sims again", lambda: release.sims() == 2 and release.is_up(sim=2))
    gone = until("the others are gone", lambda: [pod for pod in release.kubelet.ended if pod.role == "sim"])
    assert {pod.metadata["annotations"]["controller.kubernetes.io/pod-deletion-cost"] for pod in gone} == {"-1"}


def the_probes_pass_through_outages(release, prometheus, minio, ann):
    starts = {pod: pod.starts for pod in release.pods()}
    minio.kill()
    ann.build(1)
    until("the store is missed", lambda: prometheus.query("pvw_cells_faulty > 0"))
    release.assert_probes_pass()
    start_minio(release.kubelet.machines)
    ann.hear("committed")

    held = release.pods("coordinator")[:2]
    for pod in held:
        pod.is_held = True
        pod.process.kill()
    until("there is no leader", lambda: prometheus.query('ALERTS{alertname="PvwNoLeader"}'))
    release.assert_probes_pass()
    ann.build(2).hear("committed")
    assert starts == {pod: pod.starts for pod in release.pods()}
    for pod in held:
        pod.is_held = False
    until("the quorum is back", lambda: prometheus.query("count(pvw_leader) == 3 and max(pvw_leader) == 1"))


def production(machines, kubelet):
    minio, traces, prometheus = start_minio(machines), Traces(), Prometheus(machines, lambda: kubelet.pods("live"))
    (values := machines.folder / "values.yaml").write_text(VALUES)
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
    release = Release(kubelet, "live", values, s3=keys, velocity={"secret": "not-a-secret"})
    counts = {"coordinator": 3, "sim": 2, "shadow": 1, "proxy": 2}
    until("the chart is up", lambda: release.is_up(**counts))
    bots = release.pods("proxy")[0].command("bench", "crowd", "--players=1", "--minecraft=127.0.0.1:25565")
    assert "only through its Velocity proxy" in subprocess.run(bots, capture_output=True, text=True, check=False).stderr
    until("they are all scraped", lambda: prometheus.query("count(pvw_build_info) == 8"))
    the_sims_follow_a_crowd(release, traces)
    prometheus.check_dashboard_and_rules("live")
    ann = Player(*release.access())
    the_probes_pass_through_outages(release, prometheus, minio, ann)

    host = release.inside("admin", "tree")["cells"][0]["sim"]
    next(pod for pod in release.pods("sim") if pod.name == host).process.kill()
    until("a failover is one trace", lambda: traces.find("failover", "coordinator", "open"))
    old = set(release.pods())
    release.helm("upgrade", CHART, "--values", values, "--set=settings.view.distance_m=96")
    until("an upgrade has replaced every pod", lambda: not old & set(release.pods()) and release.is_up(**counts))
    ann.build(3).hear("committed")
    assert [ann.say(op="get_block", pos=[x, 64, 5]).hear("block")["block"] for x in (1, 2, 3)] == ["stone"] * 3
    ann.leave()

    release.kubectl("create job now --from=cronjob/live-pvw-backup")
    until("a backup is made", lambda: any(pod.status == ("Succeeded", False) for pod in release.pods("backup")))
    release.helm("test")


def demo(kubelet):
    release = Release(kubelet, "demo", CHART / "values-demo.yaml")
    until("the demo is up", lambda: release.is_up(coordinator=1, sim=2, proxy=1))
    release.helm("test")
    assert [it["name"] for it in release.inside("admin", "players", "--all")["players"]] == ["helm-test"]
    release.helm("uninstall")
    for workload in ["deployments", "statefulsets"]:
        assert "pvw" not in release.kubectl(f"get {workload}")
    assert "demo-pvw-store" in release.kubectl("get persistentvolumeclaims")
    for pod in release.pods():
        pod.is_held = True
        pod.process.kill()


def bad_values_are_refused():
    for change, cause in [
        ("sims.resources.limits.cpu=1", "cpu"),
        ("coordinators.replicas=2", "replicas"),
        ("sims.minimum=2", "minimum"),
        ("store.volume.enabled=false", "needs one store"),
        ("minecraft.enabled=true", "minecraft.velocitySecret"),
        ("generateSecrets=false", "name a secret"),
    ]:
        command = ["helm", "template", CHART, "--values", CHART / "values-demo.yaml", "--set", change]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode and cause in done.stderr, (change, done.stderr)
    others = "discovery.etcd=etcd:2379/pvw,monitoring.operator=true,tls.endsAtLoadBalancer=true,sims.autoscale=false"
    others += ",federation.keySecret=own"
    run("helm", "lint", "--strict", CHART, "--values", CHART / "values-demo.yaml", "--set", others)


def compose(machines):
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    hosts = {name: Machine(machines, name) for name in services}
    machines.name_hosts((host.ip, name) for name, host in hosts.items())
    for name, service in services.items():
        volumes = (volume.split(":") for volume in service.get("volumes", []))
        mounts = {inside: machines.volume(volume, 65532) for volume, inside in volumes}
        hosts[name].start(hosts[name].command(service["command"].split(), service["environment"], mounts, 65532))
    nodes = [PVW, "admin", "nodes", "--addr=coordinator:7401"]
    is_listed = lambda: subprocess.run(nodes, capture_output=True, check=False).stdout.count(b":7403") == 4
    until("the Compose file is up", is_listed)
    Player("--addr=proxy:7400").say(op="chat", text="hi").hear("chat")


def main(folder):
    machines = Machines(folder)
    bad_values_are_refused()
    kubelet = Kubelet(machines, ControlPlane(machines))
    try:
        demo(kubelet)
        production(machines, kubelet)
    finally:
        kubelet.stop()
    compose(machines)


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory(prefix="pvw-fleets-", ignore_cleanup_errors=True) as name:
        try:
            main(Path(name))
        except BaseException:
            for log in sorted(Path(name).glob("*.log")):
                print(f"---- {log.name}", *(line[:300] for line in log.read_text().splitlines()[-8:]), sep="\n")
            raise
