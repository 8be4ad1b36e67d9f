import os

import numpy as np
import pytest
import torch

from common.base.errors import UserError
from common.weights.torch_file import read_torch_file

BOTH_LAYOUTS = pytest.mark.parametrize("zipped", [True, False])


@BOTH_LAYOUTS
def test_views_and_types(tmp_path, zipped):
    base = torch.arange(24.0).reshape(4, 6)
    tensors = {
        "view": base[1:, ::2].T,
        "half": base.half(),
        "bfloat": base.bfloat16(),
        "scalar": torch.tensor(3),
        "parameter": torch.nn.Parameter(base),
    }
    torch.save(tensors, tmp_path / "w.bin", _use_new_zipfile_serialization=zipped)
    arrays = read_torch_file(tmp_path / "w.bin")
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(arrays[name].astype(np.float32), tensor.detach().float())


@BOTH_LAYOUTS
def test_code_in_the_file_does_not_run(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"w": MakesFolder()}, tmp_path / "w.bin", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match="mkdir, which is not allowed"):
        read_torch_file(tmp_path / "w.bin")
    assert not (tmp_path / "ran").exists()


@BOTH_LAYOUTS
def test_a_cut_off_file_is_refused(tmp_path, zipped):
    file = tmp_path / "w.bin"
    torch.save({"w": torch.ones(1000)}, file, _use_new_zipfile_serialization=zipped)
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(UserError, match=r"w\.bin: not a readable file"):
        read_torch_file(file)
