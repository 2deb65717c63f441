"""Distributed tensors on four ranks: every change of placement and mesh, and each stand-in that can meet one."""

import itertools
import unittest

import numpy as np
import paddle
import paddle.distributed as dist
from common import RANK, check, data, tensor
from paddle.distributed import Partial, Replicate, Shard
from paddle.distributed.auto_parallel.api import dtensor_from_local
from paddle.incubate.nn.functional import fused_rms_norm

FIRST, SECOND = dist.ProcessMesh([0, 1]), dist.ProcessMesh([2, 3])
LINE, SQUARE = dist.ProcessMesh([0, 1, 2, 3]), dist.ProcessMesh([[0, 1], [2, 3]], dim_names=["dp", "mp"])


def placed(mesh, placement, dtype="float32"):
    """A tensor and its whole value. Partial sums differ from rank to rank."""
    if placement.is_partial() and RANK in mesh.process_ids:
        made = dtensor_from_local(tensor(data(RANK, 4, 8), dtype), mesh, [placement])
    else:
        made = dist.shard_tensor(tensor(data(9, 4, 8), dtype), mesh, [placement])
    return made, sum(data(rank, 4, 8) for rank in mesh.process_ids) if placement.is_partial() else data(9, 4, 8)


def check_own_part(actual, whole, mesh, placement):
    if RANK not in mesh.process_ids:
        assert not actual._is_initialized()
    elif placement.is_shard():
        parts = np.split(whole, len(mesh.process_ids), placement.get_dim())
        check(actual._local_value(), parts[mesh.process_ids.index(RANK)])
    else:
        check(actual._local_value(), whole)


class Reshard(unittest.TestCase):
    def test_every_change_of_placement_and_mesh(self):
        targets = (Replicate(), Shard(0), Shard(1))
        for (source, target), before, after, dtype in itertools.product(
            [(LINE, LINE), (FIRST, SECOND), (SECOND, FIRST)], (*targets, Partial()), targets, ("float32", "int64")
        ):
            given, whole = placed(source, before, dtype)
            check_own_part(dist.reshard(given, target, [after]), whole, target, after)

    def test_a_gradient_comes_back_from_the_next_stage(self):
        weight = dist.shard_tensor(tensor(data(0, 4, 8), needs_grad=True), FIRST, [Shard(0)])
        there = dist.reshard(weight * 3, SECOND, [Shard(1)])
        (there * there).sum().backward()
        if RANK in FIRST.process_ids:
            check(weight.grad, 18 * data(0, 4, 8))

    def test_the_operator_of_that_name_still_refuses(self):
        with self.assertRaisesRegex(RuntimeError, "Unimplemented cpu kernel for reduce_scatter"):
            paddle._C_ops.reduce_scatter(tensor(data(0, 4, 8)), 0, 4)


class StandIns(unittest.TestCase):
    def test_fused_linear_param_grad_add(self):
        x, upstream = data(0, 4, 2, 4), data(1, 4, 2, 6)
        for of_x, of_upstream in ((Shard(2), Replicate()), (Replicate(), Shard(2)), (Replicate(), Replicate())):
            inputs = [
                dist.shard_tensor(x, SQUARE, [Shard(0), of_x]),
                dist.shard_tensor(upstream, SQUARE, [Shard(0), of_upstream]),
            ]
            first = last = paddle._C_ops.fused_linear_param_grad_add(*inputs, None, None, False, True)
            for _ in range(2):
                last = paddle._C_ops.fused_linear_param_grad_add(*inputs, *last, False, True)
            for weight, bias in (first, last):
                np.testing.assert_array_equal(weight.numpy(), 3 * np.einsum("abi,abo->io", x, upstream))
                np.testing.assert_array_equal(bias.numpy(), 3 * upstream.sum((0, 1)))

    def test_fused_rms_norm(self):
        for placement in (Replicate(), Shard(0), Shard(1), Partial()):
            given, whole = placed(LINE, placement)
            out = fused_rms_norm(given, tensor(data(1, 8)), None, 1e-5, 1)[0]
            expected = whole / np.sqrt((whole**2).mean(1, keepdims=True) + 1e-5) * data(1, 8)
            np.testing.assert_allclose(out.numpy(), expected, atol=1e-5)

    def test_c_identity(self):
        for mesh in (LINE, FIRST):
            given, whole = placed(mesh, Shard(0))
            check_own_part(paddle._C_ops.c_identity(given, 0, True, True), whole, mesh, Shard(0))

    def test_those_that_work_on_a_ranks_own_data_refuse(self):
        given, plain, ops = placed(LINE, Shard(0))[0], tensor(data(0, 4, 8)), paddle._C_ops
        calls = [
            ("c_split", lambda: ops.c_split(given, RANK, 4, 0, True)),
            ("c_concat", lambda: ops.c_concat(given, RANK, 4, 0, True, True)),
            ("c_softmax_with_cross_entropy", lambda: ops.c_softmax_with_cross_entropy(given, plain, -100, 0, RANK, 4)),
            ("all_reduce", lambda: dist.all_reduce(given)),
            ("reduce", lambda: dist.reduce(given, 0)),
            ("broadcast", lambda: dist.broadcast(given, 0)),
            ("reduce_scatter", lambda: dist.reduce_scatter(plain, [given] * 4)),
            ("all_to_all_single", lambda: dist.alltoall_single(plain, given)),
            ("send", lambda: dist.send(given, RANK ^ 1)),
            ("recv", lambda: dist.recv(given, RANK ^ 1)),
        ]
        for name, call in calls:
            with self.assertRaisesRegex(NotImplementedError, f"the CPU lacks {name} on distributed tensors"):
                call()


if __name__ == "__main__":
    unittest.main()
