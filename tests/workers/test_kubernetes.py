"""The Kubernetes manifests: coord takes their arguments, and a real API server takes them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from coord import cli
from tests.support.rig import free_port, wait_for

FOLDER = Path(__file__).parents[2] / "kubernetes"


def test_every_container_of_coords_has_arguments_that_its_command_takes():
    each = (one for path in FOLDER.glob("base/*") for one in yaml.safe_load_all(path.read_text()))
    pods = [one["spec"]["template"]["spec"] for one in each if one["kind"] == "Deployment"]
    taken = []
    for name, *options in (pod["containers"][0]["args"] for pod in pods):
        keys = cli.group.get_command(None, name).make_context(name, options).params
        taken.append(keys.get("pool", name))
    assert sorted(taken) == ["coordinator", "cpu", "flower", "gpu"]


@pytest.mark.stack
def test_api_server_accepts_them_as_restricted_pods(machine):
    definition = os.environ.get("KEDA_CRD")
    if not definition or not all(map(shutil.which, ["kube-apiserver", "etcd", "kubectl"])):
        pytest.skip(
            "needs kube-apiserver, etcd and kubectl, and KEDA's ScaledObject CRD in KEDA_CRD"
        )
    etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    listen = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
    machine.spawn(["etcd", "--data-dir=etcd", *listen, f"--listen-peer-urls={peers}"])
    subprocess.run(["openssl", "genrsa", "-out", machine.folder / "key"], check=True)
    (machine.folder / "tokens").write_text("secret,admin,1,system:masters\n")
    port = free_port()
    options = f"""--etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port}
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs
        --token-auth-file=tokens --service-account-key-file=key --service-account-issuer=test
        --service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24"""
    machine.spawn(["kube-apiserver", *options.split()])

    def kubectl(*words):
        login = [f"--server=https://127.0.0.1:{port}", "--token=secret", "--cache-dir=cache"]
        command = ["kubectl", *login, "--certificate-authority=certs/apiserver.crt", *words]
        return subprocess.run(command, cwd=machine.folder, capture_output=True, text=True)

    wait_for(lambda: kubectl("get", "--raw=/readyz").stdout == "ok", "the API server")
    kubectl("create", "-f", definition).check_returncode()
    kubectl("wait", "--for=condition=established", "-f", definition).check_returncode()
    kubectl(
        "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"
    ).check_returncode()
    for overlay in "base", "autoscaled":
        done = kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", FOLDER / overlay)
        assert not done.returncode, done.stderr
    found = json.loads(kubectl("get", "scaledobjects,deployments", "-ojson").stdout)["items"]
    scaled = {one["spec"].get("scaleTargetRef", {}).get("name") for one in found} - {None}
    assert scaled == {"coord-cpu", "coord-gpu"}
    assert scaled < {one["metadata"]["name"] for one in found if one["kind"] == "Deployment"}
