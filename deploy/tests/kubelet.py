"""Stands in for the scheduler, the kubelet and DNS. It runs each pod just as its spec says, and reports its probes."""

import base64
import re
import threading
import time
import urllib.error
import urllib.request

from machines import HOST, Machine


class Pod:
    def __init__(self, kubelet, pod):
        self.api, self.machines, self.spec, self.metadata = kubelet.api, kubelet.machines, pod["spec"], pod["metadata"]
        self.name, self.namespace = self.metadata["name"], self.metadata["namespace"]
        self.role, (self.container,) = self.metadata["labels"]["app.kubernetes.io/component"], self.spec["containers"]
        self.space, self.machine = f"/api/v1/namespaces/{self.namespace}", Machine(self.machines, self.name)
        self.path, self.user = f"{self.space}/pods/{self.name}", self.spec["securityContext"]["runAsUser"]
        self.api.call(f"{self.path}/binding", "POST", {"metadata": {"name": self.name}, "target": {"name": "node"}})
        volumes = {volume["name"]: self.provide(volume) for volume in self.spec["volumes"]}
        self.mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in self.container["volumeMounts"]}
        self.environment = self.variables()
        self.process, self.status, self.starts, self.is_ending, self.is_held = None, None, 0, False, False

    def secret(self, name):
        data = self.api.call(f"{self.space}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def files(self, source):
        if "secret" in source:
            return self.secret(source["secret"]["secretName"])
        if "configMap" in source:
            return self.api.call(f"{self.space}/configmaps/{source['configMap']['name']}")["data"]
        if "serviceAccountToken" in source:
            path = f"{self.space}/serviceaccounts/{self.spec['serviceAccountName']}/token"
            return {"token": self.api.call(path, "POST", {"spec": {}})["status"]["token"]}
        if "downwardAPI" in source:
            return {item["path"]: self.field(item) for item in source["downwardAPI"]["items"]}
        return {name: text for part in source["projected"]["sources"] for name, text in self.files(part).items()}

    def provide(self, volume):
        if claim := volume.get("persistentVolumeClaim", {}).get("claimName"):
            self.api.call(f"{self.space}/persistentvolumeclaims/{claim}")
            return self.machines.volume(f"{self.namespace}-{claim}", self.user)
        folder = self.machines.volume(f"{self.metadata['uid']}-{volume['name']}", 0)
        for name, text in self.files(volume).items():
            (folder / name).write_text(text)
        return folder

    def field(self, source):
        path = source["fieldRef"]["fieldPath"]
        if found := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
            return self.metadata.get(found[1], {}).get(found[2], "")
        own = {"metadata.name": self.name, "metadata.namespace": self.namespace}
        return (own | {"spec.nodeName": "node", "status.podIP": self.machine.ip})[path]

    def variables(self):
        found = {"HOSTNAME": self.name, "KUBERNETES_SERVICE_HOST": HOST, "KUBERNETES_SERVICE_PORT": "6443"}
        for source in self.container.get("envFrom", []):
            found |= self.secret(source["secretRef"]["name"])
        for it in self.container["env"]:
            found[it["name"]] = self.field(it["valueFrom"]) if "valueFrom" in it else it["value"]
        return found

    def command(self, *arguments):
        return self.machine.command(arguments, self.environment, self.mounts, self.user)

    def passes(self, probe):
        target = self.container[probe]["httpGet"]
        port = next(port["containerPort"] for port in self.container["ports"] if port["name"] == target["port"])
        try:
            urllib.request.urlopen(f"http://{self.machine.ip}:{port}{target['path']}", timeout=30).close()
        except OSError:
            return False
        return True

    @property
    def is_ready(self):
        return self.status == ("Running", True) and not self.is_ending

    def tend(self, metadata):
        self.metadata, code = metadata, self.process and self.process.poll()
        if "deletionTimestamp" in metadata and self.spec["restartPolicy"] == "Always":
            if not self.is_ending:
                self.process.terminate()
            elif code is not None:
                self.api.call(self.path, "DELETE", {"gracePeriodSeconds": 0})
            self.is_ending = True
            return
        if not self.is_held and (not self.process or (code is not None and self.spec["restartPolicy"] == "Always")):
            expand = lambda text: re.sub(r"\$\((\w+)\)", lambda found: self.environment[found[1]], text)
            self.process = self.machine.start(self.command(*map(expand, self.container["args"])))
            self.starts, code = self.starts + 1, None
        if self.spec["restartPolicy"] == "Always":
            status = ("Running", self.passes("readinessProbe"))
        else:
            status = ({None: "Running", 0: "Succeeded"}.get(code, "Failed"), False)
        if status != self.status:
            ready = {
                "type": "Ready",
                "status": str(status[1]),
                "lastTransitionTime": time.strftime("%FT%TZ", time.gmtime()),
            }
            report = {"phase": status[0], "podIP": self.machine.ip, "conditions": [ready]}
            self.api.call(f"{self.path}/status", "PATCH", {"status": report})
            self.status = status


class Kubelet:
    def __init__(self, machines, api):
        self.machines, self.api, self.running, self.ended, self.is_on = machines, api, {}, [], True
        self.thread = threading.Thread(target=self.keep_tending, daemon=True)
        self.thread.start()

    def pods(self, namespace, role=None):
        found = [pod for pod in [*self.running.values()] if pod.namespace == namespace and not pod.is_ending]
        return [pod for pod in found if pod.role == role or (not role and pod.spec["restartPolicy"] == "Always")]

    def stop(self):
        self.is_on = False
        self.thread.join()
        for pod in self.running.values():
            pod.process.kill()

    def keep_tending(self):
        while self.is_on:
            listed = {pod["metadata"]["uid"]: pod for pod in self.api.call("/api/v1/pods")["items"]}
            self.ended += [self.running.pop(uid) for uid in self.running.keys() - listed]
            for uid, pod in listed.items():
                try:
                    tended = self.running.get(uid) or Pod(self, pod)
                    self.running[uid] = tended
                    tended.tend(pod["metadata"])
                except urllib.error.HTTPError as error:
                    print(f"  ({pod['metadata']['name']}: {error.url}: {error})")
            self.machines.name_hosts(self.names())
            time.sleep(0.4)

    def names(self):
        """Every service is taken for a headless one."""
        for service in self.api.call("/api/v1/services")["items"]:
            name, namespace, spec = service["metadata"]["name"], service["metadata"]["namespace"], service["spec"]
            for pod in self.pods(namespace):
                is_chosen = spec.get("selector", {"": ""}).items() <= pod.metadata["labels"].items()
                if is_chosen and (pod.is_ready or spec.get("publishNotReadyAddresses")):
                    yield pod.machine.ip, f"{name} {name}.{namespace}.svc"
