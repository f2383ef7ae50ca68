"""The public micro-ultrasound dataset (Shao and Brisbane, Zenodo record 10475293, CC BY 4.0)."""

import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from microseg_monai.core.errors import InputError, reading
from microseg_monai.core.files import file_sha256, remove_partials
from microseg_monai.io.download import download

FOLDER = "Micro_Ultrasound_Prostate_Segmentation_Dataset"
URL = f"https://zenodo.org/records/10475293/files/{FOLDER}.zip"
SHA256 = "031645dc30948314e379d0a0a7d54bad1cd4e1f3f918b77455d69810aa05dce3"
CREDIT = "Micro-Ultrasound Prostate Segmentation Dataset: Shao and Brisbane, Zenodo 10475293, CC BY 4.0"


def download_public_dataset(output: Path, url: str = URL, sha256: str = SHA256) -> Path:
    """Returns the dataset's folder. A zip that is already in `output` is checked and used."""
    folder, archive = output / FOLDER, output / f"{FOLDER}.zip"
    if any(folder.glob("*")):
        return folder
    remove_partials(output)
    if not archive.is_file():
        try:
            download(url, archive, sha256)
        except InputError as error:
            raise InputError(f"{error}\nYou can also fetch the zip by hand and save it as {archive}") from error
    elif (found := file_sha256(archive)) != sha256:
        raise InputError(f"{archive}: its SHA-256 is {found}, not {sha256}; delete it and run this again")
    with tempfile.TemporaryDirectory(dir=output, prefix=".partial-") as staging:
        with reading(archive, "a zip"), zipfile.ZipFile(archive) as opened:
            unpacked = Path(staging, "unpacked")
            opened.extractall(unpacked)
        with suppress(FileNotFoundError):
            folder.rmdir()
        (unpacked / FOLDER if (unpacked / FOLDER).is_dir() else unpacked).rename(folder)
    return folder
