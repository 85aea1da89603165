"""A Dask scheduler and its workers as processes on loopback, started when a test needs them."""

import json
import os
import subprocess
import sys

from tests.sandboxing import WITH_OWN_MOUNTS, wait_until

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
KEYS = ["key-of-worker-a", "key-of-worker-b"]


class Cluster:
    def __init__(self, hidden):
        """Workers see an empty folder in place of `hidden`."""
        self.hidden = hidden
        self.scheduler = self.client = self.address = None
        self.workers = {}

    def ensure_workers(self, min_count):
        """Replaces what earlier tests have killed. Each worker has a key of its own."""
        if not self.scheduler:
            self._start_scheduler()
        self.workers = {key: each for key, each in self.workers.items() if each.poll() is None}
        assert wait_until(lambda: self._list_worker_names() == set(self.workers))
        for key in KEYS:
            if key not in self.workers and len(self.workers) < min_count:
                self.workers[key] = self._start_worker(key)
        assert wait_until(lambda: self._list_worker_names() == set(self.workers), seconds=180)
        return self

    def list_run_plugins(self):
        def plugins(dask_scheduler):
            return [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]

        return [name for name in self.client.run_on_scheduler(plugins) if "skill_tiers" in name]

    def crash(self):
        self.client.close()
        self.scheduler.kill()

    def close(self):
        if self.scheduler:
            self.crash()
            for process in (*self.workers.values(), self.scheduler):
                process.kill()
                process.wait()
        self.scheduler = None

    def _list_worker_names(self):
        return {worker["name"] for worker in self.client.scheduler_info()["workers"].values()}

    def _start_scheduler(self):
        from distributed import Client

        described = self.hidden / "scheduler.json"
        described.write_text("")
        command = [*DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", described]
        self.scheduler = subprocess.Popen(command)
        assert wait_until(lambda: described.read_text().endswith("}"), seconds=180)
        self.address = json.loads(described.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def _start_worker(self, key):
        hiding = [*WITH_OWN_MOUNTS, 'mount -t tmpfs hidden "$TMPDIR" && exec "$@"', "sh"]
        options = [*LOOPBACK, "--name", key, "--no-nanny", "--nthreads", "2"]
        env = {name: os.environ.get(name, "") for name in ("PATH", "PYTHONPATH")}
        env |= {"OPENAI_API_KEY": key, "TMPDIR": str(self.hidden)}
        command = [*hiding, *DASK, "worker", self.address, *options]
        return subprocess.Popen(command, env=env, cwd="/")
