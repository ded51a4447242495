"""The real `kinemime serve` in a process of its own, and clients for it."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import psutil
from websockets.sync.client import connect

PATIENCE = 300  # seconds; a fresh machine compiles first


class Served:
    def __init__(self, data, *options, verify=True, log=None, prelude="pass"):
        """`prelude` is Python that runs before the command."""
        self.data, self.log = data, log or data.with_name(f"{data.name}.log")
        program = f"{prelude}; import runpy; runpy.run_module('kinemime', run_name='__main__')"
        command = [sys.executable, "-c", program, "serve", "--port", "0", "--json", "--data", data, *options]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=log)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.url, self.token = json.loads(line).values()
        self.base = self.url.partition("/?")[0]
        headers = {"authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.base, headers=headers, trust_env=False, timeout=PATIENCE, verify=verify)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    @property
    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    @property
    def stream_worker(self):
        """Of a service with one core. The helpers run at a lower priority."""
        workers = [each for each in self.family[1:] if "spawn_main" in str(each.cmdline())]
        return min(workers, key=lambda worker: worker.nice())

    @property
    def control_process(self):
        (found,) = (each for each in self.family if "live.control.entry_point" in str(each.cmdline()))
        return found

    @property
    def socket_url(self):
        return f"ws{self.base[4:]}/socket?token={self.token}"

    def wait_ready(self):
        wait_for(lambda: self.http.get("/ready").status_code == 200)

    @contextmanager
    def socket(self, client=None, key=None, **options):
        url = self.socket_url + (f"&client={client}" if client else "") + (f"&key={key}" if key else "")
        with connect(url, proxy=None, max_size=None, open_timeout=PATIENCE, **options) as connection:
            socket = Socket(connection)
            assert socket.hear()["type"] == "hello"
            yield socket

    @contextmanager
    def stream(self, client=None, **choices):
        with self.socket(client) as socket:
            socket.say("open", **choices)
            socket.opened = socket.hear("opened")
            yield socket

    def go_on(self):
        """Arms the simulated robot, so that one test's stop does not hold the next one's."""
        wait_for(lambda: not self.get("/api/control")["held"])
        with self.socket("tidying") as socket:
            socket.say("stop")
            socket.say("arm")
            wait_for(lambda: self.get("/api/control")["safety"] is None)

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters).raise_for_status().json()

    def post(self, path, **body):
        return checked(self.http.post(path, json=body))

    def send_files(self, route, *paths, field="files"):
        files = [(field, path if isinstance(path, tuple) else (path.name, path.read_bytes())) for path in paths]
        return self.http.post(route, files=files)

    def upload(self, *paths):
        return checked(self.send_files("/api/uploads", *paths))["id"]

    def ended(self, job):
        path = f"/api/jobs/{job['id']}"
        wait_for(lambda: self.get(path)["state"] not in ("queued", "running"))
        return self.get(path)

    def run(self, **order):
        job = self.ended(self.post("/api/jobs", **order))
        assert job["state"] == "done", job
        return job

    def output(self, job, format):
        return self.http.get(f"/api/jobs/{job['id']}/outputs/{format}").raise_for_status().content


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def say(self, type, **facts):
        self.connection.send(json.dumps({"type": type, **facts}))

    def hear(self, type=None, **wanted):
        """The next message of this type with these facts. An error that was not asked for fails the test."""
        while True:
            message = facts_of(self.connection.recv(PATIENCE))
            if type in (None, message["type"]) and wanted.items() <= message.items():
                return message
            assert message["type"] not in ("error", "ended"), message

    def show(self, pose):
        self.say("pose", time=pose.time, joints=joints_of(pose))
        return self.hear("status")


def facts_of(message):
    """Of a text message, or of one of the page's packets."""
    is_packet = isinstance(message, bytes)
    return json.loads(message[4 : 4 + int.from_bytes(message[:4], "little")] if is_packet else message)


def joints_of(pose):
    return dict(zip(pose.joints, pose.positions.tolist(), strict=True))


def checked(response):
    assert response.is_success, response.text
    return response.json()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (met := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return met
