"""Each patch of the simulation, on two ranks. Every rank can work out the other's data, so NumPy needs no messages."""

import unittest

import numpy as np
import paddle
import paddle.distributed as dist
import paddle.nn.functional as F
from paddle.distributed.sharding import group_sharded_parallel
from paddle.distributed.utils import moe_utils

dist.init_parallel_env()
RANK = dist.get_rank()


def data(seed, *shape):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype("float32")


def half(array):
    return array.astype("float16").astype("float32")


def check(actual, expected, tolerance=0):
    np.testing.assert_allclose(actual.numpy(), expected, rtol=tolerance, atol=tolerance, strict=False)


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


class Device(unittest.TestCase):
    def test_queries(self):
        self.assertEqual((paddle.get_device(), dist.ParallelEnv().device_id), (f"gpu:{RANK}", RANK))
        self.assertEqual((paddle.device.cuda.device_count(), paddle.device.cuda.get_device_capability()), (2, (8, 0)))
        self.assertTrue(paddle.amp.is_bfloat16_supported() and paddle.device.cuda.get_device_properties().total_memory)

    def test_paddle_itself_is_not_told(self):
        self.assertFalse(eval("paddle.is_compiled_with_cuda()", {"__name__": "paddle.nn.layer", "paddle": paddle}))

    def test_placement(self):
        paddle.set_device(f"gpu:{RANK}")
        made = paddle.to_tensor(data(0, 3), place="gpu:0")
        for tensor in (made, made.cuda(), made.pin_memory(), made.to("gpu")):
            self.assertTrue(tensor.place.is_cpu_place())
            check(tensor, data(0, 3))

    def test_only_a_gpus_flags_are_accepted(self):
        paddle.set_flags({"FLAGS_cudnn_deterministic": True})
        self.assertEqual(paddle.get_flags("FLAGS_cudnn_deterministic"), {"FLAGS_cudnn_deterministic": True})
        self.assertRaises(ValueError, paddle.set_flags, {"FLAGS_misspelt": 1})


class Communication(unittest.TestCase):
    def test_nccl(self):
        group, value = dist.new_group([0, 1], backend="nccl"), paddle.to_tensor(data(RANK, 4))
        dist.all_reduce(value, group=group)
        dist.wait(value, group, use_calc_stream=False)
        check(value, data(0, 4) + data(1, 4))
        self.assertEqual(dist.get_backend(group), "NCCL")
        self.assertEqual(dist.get_backend(dist.new_group([0, 1], backend="gloo")), "GLOO")

    def test_rows_go_to_their_experts_and_back(self):
        counts = np.array([[1, 0, 2, 1], [2, 1, 0, 3]])  # of each rank, for four experts
        rows = [data(rank, counts[rank].sum(), 2) for rank in (0, 1)]
        pieces = [np.split(rows[rank], counts[rank].cumsum()) for rank in (0, 1)]
        own_experts = slice(2 * RANK, 2 * RANK + 2)
        own, arriving = paddle.to_tensor(counts[RANK]), paddle.to_tensor(counts[:, own_experts].ravel())
        given = paddle.to_tensor(rows[RANK], stop_gradient=False)
        there = moe_utils.global_scatter(given, own, arriving)
        check(there, np.concatenate([pieces[rank][expert] for expert in range(4)[own_experts] for rank in (0, 1)]))
        back = moe_utils.global_gather(there * there, own, arriving)
        check(back, rows[RANK] ** 2)
        back.sum().backward()
        check(given.grad, 2 * rows[RANK])

    def test_sharding_stages_two_and_three(self):
        for level, offload in (("os_g", False), ("p_g_os", False), ("p_g_os", True)):
            model = paddle.nn.Linear(256, 256, bias_attr=False)
            model.weight.set_value(data(7, 256, 256))
            optimizer = paddle.optimizer.SGD(1.0, model.parameters())
            sharded, optimizer, _ = group_sharded_parallel(model, optimizer, level, offload=offload, segment_size=2**10)
            sharded(paddle.to_tensor(data(RANK, 1, 256))).sum().backward()
            optimizer.step()
            expected = data(7, 256, 256) - (data(0, 1, 256) + data(1, 1, 256)).T / 2
            check(sharded(paddle.eye(256)), expected, 1e-6)


class SplitClasses(unittest.TestCase):
    OWN = (slice(0, 2), slice(2, 7))[RANK]

    def test_margin_cross_entropy(self):
        cosines, labels = data(0, 3, 7).astype("float64"), np.array([1, 6, 2])
        is_target, angles = np.eye(7)[labels], 1.2 * np.arccos(cosines) + 0.5
        expected = softmax(64 * np.where(is_target, np.cos(angles) - 0.1, cosines))
        given = paddle.to_tensor(cosines[:, self.OWN], stop_gradient=False)
        loss = F.margin_cross_entropy(given, paddle.to_tensor(labels), 1.2, 0.5, 0.1, 64.0, reduction="sum")
        check(loss, -np.log(expected[is_target > 0]).sum(), 1e-6)
        loss.backward()
        slope = 64 * np.where(is_target, 1.2 * np.sin(angles) / np.sqrt(1 - cosines**2), 1)
        check(given.grad, ((expected - is_target) * slope)[:, self.OWN], 1e-5)

    def test_softmax_does_not_clip(self):
        logits = paddle.to_tensor([[0.0, 100.0]])
        check(F.softmax_with_cross_entropy(logits, paddle.to_tensor([[0]])), [[100]], 1e-6)

    def test_class_center_sample(self):
        labels = np.array([6, 1, 3, 6, 4])
        remapped, sampled = F.class_center_sample(paddle.to_tensor(labels), len(range(7)[self.OWN]), 2)
        check(sampled, [[1, 0], [1, 2, 4]][RANK])
        np.testing.assert_array_equal(np.array([1, 0, 3, 4, 6])[remapped.numpy()], labels)


class Amp(unittest.TestCase):
    def test_a_product_is_rounded_only_where_amp_would(self):
        left, right = data(0, 2, 1), data(1, 1, 3)
        tensors = paddle.to_tensor(left), paddle.to_tensor(right)
        with paddle.amp.auto_cast():
            check(paddle.matmul(*tensors), half(half(left) @ half(right)))
            with paddle.amp.auto_cast(False):
                check(paddle.matmul(*tensors), left @ right)
        with paddle.amp.auto_cast(custom_black_list=["matmul_v2"]):
            check(paddle.matmul(*tensors), left @ right)
        check(paddle.matmul(*tensors), left @ right)

    def test_o2_starts_from_half_weights_and_keeps_masters(self):
        model = paddle.nn.Linear(2, 3)
        model.weight.set_value(data(0, 2, 3))
        optimizer = paddle.optimizer.AdamW(parameters=model.parameters())
        paddle.amp.decorate(model, optimizer, level="O2")
        check(optimizer.state_dict()["master_weights"][model.weight.name], half(data(0, 2, 3)))

    def test_an_overflow_skips_the_step(self):
        for scale, step in ((2.0**20, 0), (2.0**8, 1)):
            model = paddle.nn.Linear(1, 1, bias_attr=False)
            model.weight.set_value(np.ones([1, 1], "float32"))
            optimizer, scaler = paddle.optimizer.SGD(1.0, model.parameters()), paddle.amp.GradScaler(True, scale)
            with paddle.amp.auto_cast():
                loss = model(paddle.ones([1, 1])).sum()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            check(model.weight, [[1 - step]])


if __name__ == "__main__":
    unittest.main()
