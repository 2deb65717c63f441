"""Each kernel is reached the way fleet reaches it, and compared with NumPy forward and backward."""

import unittest
from unittest import mock

import numpy as np
import paddle
import paddle.distributed as dist
from common import RANK, SIZE, check, data, everyone, tensor
from paddle.distributed import fleet
from paddle.distributed.fleet.layers.mpu import mp_ops
from paddle.distributed.fleet.utils import hybrid_parallel_util, sequence_parallel_utils, tensor_fusion_helper
from paddle.incubate.nn.functional import fused_layer_norm, fused_rms_norm

strategy = fleet.DistributedStrategy()
strategy.hybrid_configs = {"mp_degree": SIZE}
fleet.init(is_collective=True, strategy=strategy)
GROUPS = fleet.get_hybrid_communicate_group()
GROUP = GROUPS.get_model_parallel_group()


def own(array, axis=-1):
    return np.split(array, SIZE, axis)[RANK]


class Kernels(unittest.TestCase):
    def check_both_ways(self, function, given, expected, upstream, expected_gradient, tolerance=0):
        x = tensor(given, needs_grad=True)
        out = function(x * 1)
        check(out, expected, tolerance)
        (out * tensor(upstream)).sum().backward()
        check(x.grad, expected_gradient, tolerance)

    def test_c_identity(self):
        given = data(0, 2, 3)
        self.check_both_ways(
            lambda x: mp_ops._c_identity(x, GROUP), given, given, data(RANK, 2, 3), everyone(2, 3).sum(0)
        )

    def test_c_identity_by_its_older_name(self):
        given, upstream = data(0, 2, 3), data(9, 2, 3)
        self.check_both_ways(
            lambda x: paddle._legacy_C_ops.c_identity(x, "ring_id", 0), given, given, upstream, upstream
        )

    def test_mp_allreduce(self):
        total, upstream = everyone(2, 3).sum(0), data(9, 2, 3)
        self.check_both_ways(
            lambda x: mp_ops._mp_allreduce(x, group=GROUP), data(RANK, 2, 3), total, upstream, upstream
        )

    def test_c_concat(self):
        whole, upstream = data(0, 2, 2, 3 * SIZE), data(9, 2, 2, 3 * SIZE)
        self.check_both_ways(lambda x: mp_ops._c_concat(x, GROUP), own(whole), whole, upstream, own(upstream))

    def test_c_split(self):
        whole, upstream = data(0, 2, 3 * SIZE), data(9, 2, 3)
        check(mp_ops._c_split(tensor(whole), GROUP), own(whole))
        gradient = np.concatenate([upstream * (rank == RANK) for rank in range(SIZE)], axis=-1)
        self.check_both_ways(
            lambda x: paddle._C_ops.c_split(x, RANK, SIZE, GROUP.id, True), whole, own(whole), upstream, gradient
        )

    def test_sequence_parallel_operators(self):
        whole, parts, total = data(0, SIZE, 2), data(RANK, SIZE, 2), everyone(SIZE, 2).sum(0)
        self.check_both_ways(sequence_parallel_utils.AllGatherOp.apply, own(whole, 0), whole, parts, own(total, 0))
        self.check_both_ways(sequence_parallel_utils.ReduceScatterOp.apply, parts, own(total, 0), own(whole, 0), whole)

    def test_cross_entropy(self):
        logits = data(0, 2, 3, 2 * SIZE).astype("float64") + 1000  # Too large for a plain exp.
        logits[0, 0, 1] = -np.inf
        labels = np.array([[0, 2 * SIZE - 1, -100], [3, 2, 1]])
        counted, is_target = (labels != -100)[..., None], labels[..., None] == np.arange(2 * SIZE)
        softmax = np.exp(logits - 1000) / np.exp(logits - 1000).sum(-1, keepdims=True)
        loss = -np.log(np.where(counted, (softmax * is_target).sum(-1, keepdims=True), 1))
        upstream = data(9, 2, 3, 1)
        gradient = own((softmax - is_target) * counted * upstream)
        for dtype in ("int64", "int32"):
            layer, label = fleet.meta_parallel.ParallelCrossEntropy(), tensor(labels, dtype)
            self.check_both_ways(lambda x: layer(x, label), own(logits), loss, upstream, gradient, 1e-6)  # noqa: B023
        _, shares = mp_ops._c_softmax_with_cross_entropy(tensor(own(logits)), label, GROUP, return_softmax=True)
        check(shares, own(softmax), 1e-6)
        with self.assertRaisesRegex(ValueError, f"one of the {2 * SIZE} classes"):
            layer(tensor(own(logits)), label + 1)

    def test_fused_linear_param_grad_add(self):
        x, upstream = data(0, 2, 3, 4), data(1, 2, 3, 5)
        weight, bias = np.einsum("abi,abo->io", x, upstream), upstream.sum((0, 1))
        kernel = paddle._C_ops.fused_linear_param_grad_add
        for dtype, is_multi, result in (
            ("float32", False, "float32"),
            ("float16", True, "float32"),
            ("float16", False, "float16"),
        ):
            inputs = tensor(x, dtype), tensor(upstream, dtype)
            so_far = kernel(*inputs, None, None, is_multi, True)
            self.assertEqual({each.dtype for each in so_far}, {getattr(paddle, result)})
            for gradients in (kernel(*inputs, *so_far, is_multi, True), so_far):
                check(gradients[0], 2 * weight)
                check(gradients[1], 2 * bias)
            self.assertIsNone(kernel(*inputs, None, None, is_multi, False)[1])

    def test_fused_rms_norm(self):
        x, weight, upstream = data(0, 2, 3, 5), data(1, 15), data(9, 2, 3, 5)

        def norm(given):
            scale = 1 / np.sqrt((given**2).mean((1, 2), keepdims=True) + 0.5)
            return given * scale, scale

        (normed, scale), weighted = norm(x), upstream * weight.reshape(3, 5)
        gradient = scale * (weighted - normed * (weighted * normed).mean((1, 2), keepdims=True))
        self.check_both_ways(
            lambda given: fused_rms_norm(given, tensor(weight), None, 0.5, 1)[0],
            *(x, normed * weight.reshape(3, 5), upstream, gradient, 1e-5),
        )
        halves = [tensor(each, "float16") for each in (x, weight, data(2, 15), data(3, 15), upstream)]
        out, total = fused_rms_norm(*halves[:3], 0.5, 1, *halves[3:])
        self.assertEqual((out.dtype, total.dtype), (paddle.float16, paddle.float16))
        check(total, expected := x + upstream + data(3, 15).reshape(3, 5))
        check(out, norm(expected)[0] * weight.reshape(3, 5) + data(2, 15).reshape(3, 5), 1e-3)
        with self.assertRaisesRegex(NotImplementedError, "lacks fused_rms_norm with a quantized result"):
            fused_rms_norm(*halves[:3], 0.5, 1, quant_scale=1)

    def test_a_kernel_is_refused_where_it_would_be_an_illegal_instruction(self):
        ones = tensor(np.ones(16))
        with (
            mock.patch.object(paddle.base.core, "supports_avx512f", lambda: False),
            self.assertRaisesRegex(NotImplementedError, "needs AVX-512"),
        ):
            fused_layer_norm(tensor(data(0, 2, 16)), ones, ones, 1e-5)

    def test_a_static_graph_keeps_paddles_operator(self):
        with paddle.pir_utils.IrGuard(), paddle.static.program_guard(program := paddle.static.Program()):
            mp_ops._c_identity(paddle.static.data("x", [2]), GROUP)
        self.assertIn("c_identity", str(program))


class DeviceQueries(unittest.TestCase):
    def test_broadcast_input_data(self):
        first, second = tensor(data(RANK, 2, 3)), tensor(data(RANK, 2, 1), "int64")
        hybrid_parallel_util.broadcast_input_data(GROUPS, first, mask=second)
        check(first, data(0, 2, 3))
        check(second, data(0, 2, 1))

    def test_recompute_replays_its_dropout(self):
        context = {"mp_group": GROUP, "offload": False, "partition": False}
        x = tensor(np.ones(64), needs_grad=True)
        out = paddle.incubate.distributed.fleet.recompute_hybrid(context, paddle.nn.Dropout(0.5), x * 1)
        out.sum().backward()
        self.assertEqual(set(out.tolist()), {0, 2})
        check(x.grad, out.numpy())

    def test_fused_parameters_keep_their_values_and_share_a_buffer(self):
        layer = paddle.nn.Linear(3, 2)
        weight, x = layer.weight.numpy().copy(), data(0, 4, 3)
        weights, gradients = tensor_fusion_helper.flatten_dense_tensors(layer.parameters())
        out = layer(tensor(x))
        out.sum().backward()
        check(out, x @ weight, 1e-6)
        check(weights.buffer[:6], weight.ravel())
        check(gradients.buffer[:6], (x.T @ np.ones((4, 2))).ravel())

    def test_the_cpu_claims_no_compute_capability(self):
        paddle.device.synchronize()
        paddle.device.cuda.synchronize()
        self.assertEqual(paddle.device.cuda.get_device_properties().major, 0)
        self.assertEqual((paddle.get_device(), dist.ParallelEnv().device_id), ("cpu", 0))


if __name__ == "__main__":
    unittest.main()
