"""A timed process for M3, on one thread. A file is a JSON list of M3's own input records."""

import builtins
import json
import warnings
from pathlib import Path

import torch
from timed_process import Pass, answer_parent


def prepare(path: Path) -> Pass:
    # M3 expects this name from a star import, which PyTorch no longer gives it.
    vars(builtins)["torch"] = torch
    from m3inference import M3Inference, resize_imgs
    from m3inference.full_model import M3InferenceModel
    from m3inference.text_model import M3InferenceTextModel

    records = json.loads(path.read_text())
    pictures = "img_path" in records[0]
    m3 = M3Inference(pretrained=False, use_full_model=pictures, use_cuda=False, skip_logging=True)
    # Without its trained weights it builds no network. Untrained ones do the same arithmetic.
    m3.model = (M3InferenceModel if pictures else M3InferenceTextModel)(device="cpu").eval()
    if pictures:  # M3's own step, which is left out of its time.
        resize_imgs(str(path.parent / "pictures"), str(path.parent / "resized"), force=True)
    m3.infer(records[:2], num_workers=0)
    return lambda: len(m3.infer(records, num_workers=0))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*pin_memory")
    torch.set_num_threads(1)
    answer_parent(prepare)
