"""Real MONAI Label servers on the loopback interface, driven as a client would."""

import json
import subprocess
import time
from contextlib import contextmanager

import requests
import SimpleITK as sitk
from requests_toolbelt import MultipartDecoder

from tests.helpers import free_port


class Client:
    def __init__(self, port, folder):
        self.url, self.folder = f"http://127.0.0.1:{port}", folder
        self.session = requests.Session()
        self.session.trust_env = False

    def ask(self, method, path, status=200, **arguments):
        response = self.session.request(method, self.url + path, timeout=300, **arguments)
        assert response.status_code == status, response.text
        return response

    def infer(self, model, case, **params):
        """The mask as ITK reads it, and the parameters."""
        response = self.ask("POST", f"/infer/{model}", params={"image": case}, data={"params": json.dumps(params)})
        about, mask = MultipartDecoder.from_response(response).parts
        path = self.folder / mask.headers[b"Content-Disposition"].decode().split('filename="')[1].rstrip('"')
        path.write_bytes(mask.content)
        return sitk.ReadImage(path), json.loads(about.text)

    def save(self, case, mask, like, status=200, **query):
        """As 3D Slicer does: a label map on the grid of the image that it shows."""
        image, path = sitk.GetImageFromArray(mask), self.folder / "upload.nii.gz"
        if image.GetSize() == like.GetSize():
            image.CopyInformation(like)
        sitk.WriteImage(image, path)
        upload = {"label": (path.name, path.read_bytes())}
        return self.ask("PUT", "/datastore/label", status, params={"image": case, **query}, files=upload).json()

    def train(self, model, **params):
        self.ask("POST", f"/train/{model}", json=params)
        while (task := self.ask("GET", "/train/").json())["status"] in ("SUBMITTED", "RUNNING"):
            time.sleep(0.2)
        assert task["status"] == "DONE", "\n".join(task["details"])


@contextmanager
def running(arguments, folder):
    client = Client(port := free_port(), folder)
    with subprocess.Popen([*map(str, arguments), "--port", str(port)], cwd=folder) as server:
        try:
            while True:
                assert server.poll() is None, "the server stopped"
                try:
                    client.ask("GET", "/info/")
                    break
                except requests.ConnectionError:
                    time.sleep(0.2)
            yield client
        finally:
            server.kill()
