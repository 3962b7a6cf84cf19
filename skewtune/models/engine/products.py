"""The stack's matrix products."""

import numpy as np
import torch
from torch import Tensor


def multiply_matrices(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Compute `torch.bmm`, using NumPy's BLAS if torch has one CPU thread, as in a worker.

    torch's MKL does not use AVX-512 on AMD CPUs, where it takes twice as long. With several
    threads, the two libraries' thread pools would contend.
    """
    if not left.is_cpu or torch.get_num_threads() > 1:
        return torch.bmm(left, right, out=out)
    if out is None:
        out = left.new_empty(*left.shape[:2], right.shape[2])
    np.matmul(left.numpy(), right.numpy(), out=out.numpy())
    return out
