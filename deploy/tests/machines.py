"""Containers without a container engine: the image's files, and a network namespace each, on a network of the test's own."""

import itertools
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PVW = Path(os.environ.get("BUILD", ROOT / "target/debug")).resolve() / "pvw"
HOST = "10.99.0.1"
# Only so that a broken build fails instead of hanging.
PATIENCE = 120


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def until(what, condition):
    deadline, failure = time.monotonic() + PATIENCE, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                print(f"  {what}", flush=True)
                return result
        except OSError as error:
            failure = error
        time.sleep(0.2)
    raise TimeoutError(f"it never came about that {what}") from failure


def isolate():
    """Runs this program again where it can reach nothing but what it starts, and where all that ends with it."""
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", sys.executable, *sys.argv])
    os.environ.update(no_proxy="*", NO_PROXY="*")


class Machines:
    def __init__(self, folder):
        self.folder, self.numbers, self.hosts = folder, itertools.count(2), folder / "hosts"
        folder.chmod(0o755)
        run(ROOT / "deploy/lay-out-image", PVW, folder / "image")
        self.name_hosts([])
        Path("/run/netns").mkdir(exist_ok=True)
        run("sh", "-ec", f"mount -t tmpfs none /run/netns; mount --bind {self.hosts} /etc/hosts; ip link set lo up")
        run("sh", "-ec", f"ip link add bridge0 up type bridge; ip address add {HOST}/16 dev bridge0")

    def name_hosts(self, pairs):
        # In place and at one length, so that every mount of it follows, and no reader finds it empty.
        with self.hosts.open("r+" if self.hosts.exists() else "w") as file:
            file.write("".join(f"{ip} {name}\n" for ip, name in [("127.0.0.1", "localhost"), *pairs]).ljust(4000, "\n"))

    def serve(self, *command, **environment):
        """Starts a server beside the machines."""
        with (self.folder / f"{Path(command[0]).name}.log").open("a") as log:
            environment = os.environ | environment
            return subprocess.Popen([*map(str, command)], stdout=log, stderr=log, cwd=self.folder, env=environment)

    def volume(self, name, owner):
        (path := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        shutil.chown(path, owner, owner)
        return path


class Machine:
    def __init__(self, machines, name):
        number = next(machines.numbers)
        self.machines, self.net, self.ip = machines, f"m{number}", f"10.99.0.{number}"
        self.root, self.log = machines.folder / self.net, machines.folder / f"{name}.log"
        run("cp", "-al", machines.folder / "image", self.root)
        wire = f"""ip netns add {self.net}
            ip link add {self.net} up master bridge0 type veth peer eth0 netns {self.net}
            ip -n {self.net} address add {self.ip}/16 dev eth0
            ip -n {self.net} link set eth0 up; ip -n {self.net} link set lo up"""
        run("sh", "-ec", wire)

    def command(self, arguments, environment, mounts, user):
        """What runs the image's entry point here. `mounts` leads from places inside to those outside."""
        lines = []
        for inside, outside in ({"/proc": "/proc", "/dev": "/dev", "/etc/hosts": self.machines.hosts} | mounts).items():
            place = self.root / inside.lstrip("/")
            place.touch() if Path(outside).is_file() else place.mkdir(parents=True, exist_ok=True)
            lines.append(shlex.join(["mount", "--rbind", str(outside), str(place)]))
        variables = [f"{name}={value}" for name, value in environment.items()]
        enter = [shutil.which("chroot"), f"--userspec={user}:{user}", str(self.root), "/pvw"]
        lines.append(shlex.join(["exec", "env", "-i", *variables, *enter, *arguments]))
        return ["ip", "netns", "exec", self.net, "sh", "-ec", "\n".join(lines)]

    def start(self, command):
        with self.log.open("a") as log:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
