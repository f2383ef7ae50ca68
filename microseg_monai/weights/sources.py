"""Turn a path, a URL or `hf://owner/repo/file` into a local file."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlparse

from microseg_monai.core.errors import WeightsError, reading
from microseg_monai.core.files import PathLike, cache_folder, short_hash
from microseg_monai.io.download import download


def local_file(source: PathLike) -> Path:
    """Remote files are downloaded once and cached."""
    text = str(source)
    if text.startswith("hf://"):
        return _from_hub(text)
    if text.startswith(("http://", "https://")):
        cached = cache_folder() / "downloads" / short_hash(text) / PurePosixPath(urlparse(text).path).name
        if not cached.is_file():
            download(text, cached)
        return cached
    path = Path(source).expanduser()
    if not path.is_file():
        raise WeightsError(f"{path}: no such file")
    return path


def _from_hub(address: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3:
        raise WeightsError(f"{address}: expected hf://owner/repo/file")
    with reading(address, "a file on the Hugging Face Hub", WeightsError):
        return Path(hf_hub_download("/".join(parts[:2]), parts[2]))
