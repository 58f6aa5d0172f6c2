"""A real etcd, API server and controller manager."""

import json
import os
import secrets
import ssl
import urllib.request

from machines import HOST, run, until

CONTROLLERS = "deployment,replicaset,statefulset,job,serviceaccount,root-ca-cert-publisher,horizontalpodautoscaling"
URL = f"https://{HOST}:6443"


class ControlPlane:
    def __init__(self, machines):
        folder, self.token = machines.folder, secrets.token_hex(16)
        self.authority, key, store = folder / "certs/apiserver.crt", folder / "accounts.key", "http://127.0.0.1:2379"
        run("openssl", "genrsa", "-out", key, "2048")
        (folder / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        machines.serve("etcd", "--listen-client-urls", store, "--advertise-client-urls", store)
        machines.serve(
            *f"""kube-apiserver --etcd-servers={store} --bind-address={HOST} --advertise-address={HOST} --cert-dir=certs
            --endpoint-reconciler-type=none --token-auth-file=tokens.csv --authorization-mode=RBAC
            --service-account-key-file={key} --service-account-signing-key-file={key} --service-account-issuer={URL}
            --service-cluster-ip-range=10.96.0.0/24""".split()
        )
        until("the API server is ready", lambda: self.call("/api/v1/namespaces/default"))
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": URL, "certificate-authority": str(self.authority)}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        self.config = folder / "kubeconfig"
        self.config.write_text(json.dumps(config))
        self.config.chmod(0o600)
        os.environ.update(KUBECONFIG=str(self.config), HOME=str(folder))
        machines.serve(
            *f"""kube-controller-manager --kubeconfig={self.config} --secure-port=0 --leader-elect=false
            --root-ca-file={self.authority} --controllers={CONTROLLERS}""".split()
        )

    def call(self, path, method="GET", body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        request = urllib.request.Request(URL + path, body and json.dumps(body).encode(), headers, method=method)
        with urllib.request.urlopen(request, context=ssl.create_default_context(cafile=self.authority)) as response:
            return json.load(response)
