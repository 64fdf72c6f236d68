import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from email import message_from_bytes
from pathlib import Path

import requests

from tests.helpers import read_json
from uqseg.label.launch import run_label

LABEL_VENV = Path(os.environ.get("UQSEG_LABEL_VENV", ".venv-label")).absolute()


class Client:
    def __init__(self, folder, port, process):
        self.folder, self.url, self.process = folder, f"http://127.0.0.1:{port}", process
        self.session = requests.Session()
        self.session.trust_env = False

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def ask(self, verb, path, status=200, **request):
        reply = self.session.request(verb, self.url + path, **request)
        assert reply.status_code == status, (reply.text, self.log[-4000:])
        return reply

    def infer(self, model, scan, **params):
        """The reply's file and its JSON."""
        reply = self.ask("POST", f"/infer/{model}", params={"image": scan}, data={"params": json.dumps(params)})
        head = f"Content-Type: {reply.headers['content-type']}\r\n\r\n".encode()
        facts, image = message_from_bytes(head + reply.content).get_payload()
        path = self.folder / f"reply_{image.get_filename()}"
        path.write_bytes(image.get_payload(decode=True))
        return path, json.loads(facts.get_payload(decode=True))

    def submit(self, scan, label, **params):
        files, data = {"label": (label.name, label.read_bytes())}, {"params": json.dumps(params)}
        self.ask("PUT", "/datastore/label", params={"image": scan}, files=files, data=data)

    def train(self, model, **params):
        self.ask("POST", f"/train/{model}", json=params)
        assert self.wait_for("train")[-1]["status"] == "DONE", self.log[-4000:]

    def wait_for(self, kind):
        """All tasks of a kind, once there is one and all have ended."""

        def ended():
            reply = self.session.get(f"{self.url}/{kind}/", params={"all": True})
            return reply.ok and all(task["status"] in ("DONE", "ERROR") for task in reply.json()) and reply.json()

        return self.until(ended)

    def until(self, condition):
        for _ in range(3000):
            assert self.process.poll() is None, self.log[-4000:]
            try:
                if result := condition():
                    return result
            except requests.ConnectionError:
                pass
            time.sleep(0.1)
        raise TimeoutError(self.log[-4000:])

    def scores(self, studies):
        scans = read_json(studies / "datastore_v2.json")["objects"]
        return {scan: facts["image"]["info"].get("uncertainty") for scan, facts in scans.items()}


@contextmanager
def running(folder, *command):
    """A server that takes `--port`, and that must have kept to this machine when it stops."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    seen = folder / "hosts.txt"
    settings = {
        "PYTHONPATH": str(Path(__file__).with_name("watch")),
        "UQSEG_HOSTS_SEEN": str(seen),
        "HOME": str(folder),
    }
    with (folder / "server.log").open("w") as log:
        words = [LABEL_VENV / "bin" / "python", "-m", *map(str, command), "--port", str(port)]
        process = subprocess.Popen(
            words, cwd=folder, env=os.environ | settings, stdout=log, stderr=log, start_new_session=True
        )
    try:
        client = Client(folder, port, process)
        client.until(lambda: client.session.get(f"{client.url}/info/").ok)
        yield client
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert set(seen.read_text().split()) - {"::1"} == {"127.0.0.1"}


def our_app(bundle, model_dir, studies, folder, **options):
    options |= {"model_dir": model_dir, "output_dir": folder / "app"}
    return running(folder, "uqseg", "label", bundle, studies, *(f"--{name}={value}" for name, value in options.items()))


def stock_app(bundle, model_dir, studies, folder, **options):
    app = shutil.copytree(LABEL_VENV / "monailabel" / "sample-apps" / "monaibundle", folder / "stock")
    run_label(bundle, studies, model_dir=model_dir, output_dir=folder / "staged", serve=False, **options)
    (folder / "staged" / "model").rename(app / "model")
    conf = ["--conf", "models", bundle, "--conf", "zoo_source", "local", "--conf", "sam2", "false"]
    start = "monailabel.main", "start_server", "--host", "127.0.0.1", "--app", app, "--studies", studies
    return running(folder, *start, *conf)
