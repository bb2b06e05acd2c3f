"""Another user of the machine, in the same group, can read nothing and reach nothing."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import redis

from tests.support.machines import Machine
from workers import standby

pytestmark = [
    pytest.mark.stack,
    pytest.mark.skipif(os.geteuid() or not shutil.which("curl"), reason="needs root and curl"),
]
NOBODY = 65534
STANDBY = Path(standby.__file__)
# A harmless call of each of Ray's services.
CALLS = (
    "NodeInfoGcsService/GetAllNodeInfo",
    "NodeManagerService/GetSystemConfig",
    "ObjectManagerService/Pull",
    "CoreWorkerService/NumPendingTasks",
)
UNIMPLEMENTED, UNAUTHENTICATED = "12", "16"


def as_other(*command, **keys):
    who = {"user": NOBODY, "group": os.getegid(), "extra_groups": [], "cwd": "/", "env": {}}
    program = shutil.which(command[0], path=os.defpath)
    return subprocess.run([program, *map(str, command[1:])], capture_output=True, **who, **keys)


def statuses(port, *headers):
    """What the gRPC server there says to each call that it knows."""
    found = set()
    for call in CALLS:
        sent = (f"-H{one}" for one in ("content-type: application/grpc", "te: trailers", *headers))
        url = f"http://127.0.0.1:{port}/ray.rpc.{call}"
        options = "-sv", "-m20", "--http2-prior-knowledge", "--data-binary", "@-"
        said = as_other("curl", *options, *sent, url, input=bytes(5)).stderr.decode()
        found |= set(re.findall(r"grpc-status: (\d+)", said))
    return found - {UNIMPLEMENTED}


@pytest.fixture
def shared_machine():
    """In a folder that everyone can enter, with a umask that trusts the group."""
    umask = os.umask(0o002)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Machine(Path(folder)) as machine:
        machine.folder.chmod(0o775)
        try:
            yield machine
        finally:
            os.umask(umask)


def test_second_user_can_neither_read_the_data_nor_reach_redis_or_ray(shared_machine, tables):
    machine = shared_machine
    machine.run("up")
    study = {"data": tables["binary"], "model": "lightgbm", "stop": {"trials": 1}}
    machine.run("submit", file := machine.write(study))
    scratch = (machine.home / "stack").resolve()
    assert as_other("cat", file).stdout == file.read_bytes()
    files = [path for root in (machine.home, scratch) for path in root.rglob("*") if path.is_file()]
    assert {".parquet", ".aof", ".conf", ".model"} <= {path.suffix for path in files}
    assert as_other("head", "-qc1", *files).stdout == b""
    for folder in machine.home, scratch:
        assert as_other("ls", folder).returncode and as_other("touch", folder / "new").returncode

    sockets, ports = set(), {}
    for process in machine.processes():
        for one in process.net_connections("all"):
            if one.family == socket.AF_UNIX:
                sockets |= {one.laddr} - {""}
            elif one.status == psutil.CONN_LISTEN:
                assert one.laddr.ip.endswith("127.0.0.1")
                ports[one.laddr.port] = process
    assert {"redis", "control", "raylet"} <= {Path(path).name for path in sockets}
    for path in sockets:
        said = as_other("curl", "-v", "-m5", "--unix-socket", path, "http://localhost/").stderr
        assert b"Permission denied" in said, path
    for port, process in ports.items():
        if str(STANDBY) in process.cmdline():  # The first call wakes the runtime-env agent.
            url = f"http://127.0.0.1:{port}/get_runtime_envs_info"
            again = "--retry", 30, "--retry-delay", 1, "--retry-all-errors"
            assert b" 401 " in as_other("curl", "-si", "-m20", *again, "-XPOST", url).stdout
        else:
            assert statuses(port) == {UNAUTHENTICATED}, process.name()

    # The same call gets through with the stack's token, which no command line shows.
    [(port, server)] = [pair for pair in ports.items() if pair[1].name() == "gcs_server"]
    token = server.environ()["RAY_AUTH_TOKEN"]
    assert statuses(port, f"authorization: Bearer {token}") == {"0"}
    assert not [one for one in machine.processes() if token in " ".join(one.cmdline())]
    with pytest.raises(redis.AuthenticationError):  # Even for its owner.
        redis.Redis(unix_socket_path=str(scratch / "redis"), protocol=2).ping()
    password = (scratch / "redis.conf").read_text().split()[1]
    assert not [one for one in machine.processes() if password in " ".join(one.cmdline())]
    machine.run("down")
