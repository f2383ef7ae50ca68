import shlex
import shutil
import subprocess
import sys

import numpy as np
import SimpleITK as sitk

from microseg_monai import Segmenter
from microseg_monai.weights.model import load_model
from tests.helpers import code_block, dice, save_nifti, write_json
from tests.hosts.servers import running


def test_a_trained_bundle_infers_and_trains_in_the_stock_app(model, phantom, exact, tmp_path):
    *preparation, start = code_block("docs/label.md", "start_server")[1].replace("\\\n", "").splitlines()
    script = "\n".join(preparation).replace("python ", f"{shlex.quote(sys.executable)} ").replace("MODEL", str(model))
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    bundle, studies = tmp_path / "apps" / "monaibundle" / "model" / "prostate", tmp_path / "scans"
    shutil.copytree(bundle, bundle.with_name("default"))
    start = start.replace("models prostate", "models prostate,default")
    config = bundle / "configs" / "inference.yaml"
    config.write_text(config.read_text().replace("precision: auto", "precision: fp32"))
    first_weights = (bundle / "models" / "model.pt").read_bytes()
    # Stored in the reverse of angle order, which is the order that the viewer shows and the mask must have.
    shown = sitk.ReadImage(save_nifti(studies / "sweep.nii.gz", phantom.scan.frames[::-1], np.diag([0.2, -0.2, 4, 1])))
    write_json(studies / "sweep.geometry.json", {"angles_deg": phantom.scan.angles[::-1].tolist()})

    with running([sys.executable, *start.split()[1:]], tmp_path) as client:
        assert client.ask("GET", "/info/").json()["labels"] == ["prostate"]
        mask, _ = client.infer("prostate", "sweep", result_extension=".nrrd")
        assert np.array_equal(sitk.GetArrayFromImage(mask)[::-1], exact.mask)
        assert np.allclose(mask.GetSpacing() + mask.GetDirection(), shown.GetSpacing() + shown.GetDirection())
        assert dice(sitk.GetArrayFromImage(client.infer("default", "sweep")[0])[::-1], exact.mask) >= 0.998
        client.save("sweep", phantom.truth[::-1].copy(), shown)
        client.train("prostate", max_epochs=2, val_split=0)
        after = sitk.GetArrayFromImage(client.infer("prostate", "sweep")[0])[::-1]

    assert np.array_equal(after, Segmenter(bundle).segment(phantom.scan).mask) and not np.array_equal(after, exact.mask)
    assert dice(after, phantom.truth) > 0.8
    assert [path.read_bytes() for path in bundle.glob("models/previous-*.pt")] == [first_weights]
    description = load_model(bundle).description
    assert description.training["epochs"] == 2 and description.trained_on_phantoms
    assert str(tmp_path) not in (bundle / "configs" / "train.yaml").read_text()
