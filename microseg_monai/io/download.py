"""Downloading one file, whole or not at all."""

from pathlib import Path

import requests
from tqdm import tqdm

from microseg_monai.core.errors import InputError
from microseg_monai.core.files import atomic, file_sha256


def download(url: str, path: Path, sha256: str | None = None) -> None:
    try:
        with requests.get(url, stream=True, timeout=30) as response, atomic(path) as partial:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            progress = tqdm(total=size, desc=path.name, unit="B", unit_scale=True, disable=None)
            with partial.open("wb") as file, progress:
                for chunk in response.iter_content(1 << 20):
                    progress.update(file.write(chunk))
            if sha256 and (found := file_sha256(partial)) != sha256:
                raise InputError(f"{url}: the download's SHA-256 is {found}, not {sha256}; it was discarded")
    except requests.HTTPError as error:
        raise InputError(f"{url}: cannot be downloaded (HTTP {error.response.status_code})") from error
    except requests.RequestException as error:
        raise InputError(f"{url}: cannot be downloaded ({type(error).__name__})") from error
