"""CUDA's calls on two simulated GPUs, and the simulation's own stand-ins on distributed tensors."""

import os
import unittest
from unittest import mock

import numpy as np
import paddle
import paddle.distributed as dist
import paddle.nn.functional as F
from paddle.device.cuda.graphs import CUDAGraph
from paddle.distributed.utils import moe_utils

dist.init_parallel_env()
RANK = dist.get_rank()
SPELLINGS = (paddle.device, paddle.device.cuda, paddle.cuda)
MEGABYTE = 2**20


class Case(unittest.TestCase):
    def lacks(self, what):
        return self.assertRaisesRegex(NotImplementedError, f"^simulated GPUs lack {what}")


class Device(Case):
    def test_the_count_is_fixed_once_asked(self):
        self.assertEqual([module.device_count() for module in SPELLINGS], [2, 2, 2])
        with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="1,5"):
            self.assertEqual(paddle.base.core.get_cuda_device_count(), 2)
            if not (child := os.fork()):
                os._exit(paddle.base.core.get_cuda_device_count())
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 1)

    def test_every_spelling_agrees(self):
        self.assertTrue(paddle.cuda.is_available() and paddle.device.is_available() and paddle.cuda.is_initialized())
        self.assertEqual({module.get_device_capability() for module in SPELLINGS}, {(8, 0)})
        self.assertEqual(
            {module.get_device_properties(0).name for module in SPELLINGS}, {paddle.cuda.get_device_name()}
        )
        self.assertEqual(paddle.device.get_available_device(), ["gpu:0", "gpu:1"])
        self.assertEqual([place.get_device_id() for place in paddle.static.cuda_places()], [RANK])

    def test_the_current_gpu_is_the_one_last_set(self):
        other = 1 - RANK
        for choose in (paddle.set_device, paddle.cuda.set_device):
            for named in (other, f"gpu:{other}", f"cuda:{other}", paddle.CUDAPlace(other)):
                choose(named)
                self.assertEqual((paddle.get_device(), paddle.cuda.current_device()), (f"gpu:{other}", other))
                choose(RANK)
        with paddle.cuda.device(other):
            self.assertEqual(paddle.device.current_device(), other)
        self.assertEqual(paddle.device.current_device(), RANK)

    def test_a_move_between_gpu_and_host_copies(self):
        ways_out = (
            lambda x: x.cpu(),
            lambda x: x.pin_memory(),
            lambda x: x.to("cpu"),
            lambda x: x.to(paddle.CPUPlace()),
        )
        ways_back = (lambda x: x.cuda(), lambda x: x.cuda(RANK), lambda x: x.to("gpu"), lambda x: x.to(device="cuda:0"))
        for out, back in zip(ways_out, ways_back, strict=True):
            on_gpu = paddle.ones([2])
            on_host = out(on_gpu)
            again = back(on_host)
            self.assertTrue(back(on_gpu) is on_gpu and out(on_host) is on_host and on_gpu.to(paddle.float32) is on_gpu)
            on_gpu.scale_(2)
            on_host.scale_(3)
            self.assertEqual([each.tolist() for each in (on_gpu, on_host, again)], [[2, 2], [3, 3], [1, 1]])
        self.assertFalse(paddle.nn.Linear(2, 2).weight.cpu().stop_gradient)

    def test_a_distributed_tensor_is_moved_whole(self):
        for mesh, placement in (([0, 1], dist.Shard(0)), ([0], dist.Replicate())):
            given = dist.shard_tensor(paddle.arange(4.0), dist.ProcessMesh(mesh), [placement])
            copy = given.cpu()
            self.assertEqual((copy.shape, copy.placements), ([4], [placement]))
            if RANK in mesh:
                own = given._local_value().tolist()
                given._local_value().scale_(2)
                self.assertEqual(copy._local_value().tolist(), own)

    def test_random_states(self):
        pairs = [(module.get_rng_state, module.set_rng_state) for module in SPELLINGS]
        for get_state, set_state in [*pairs, (paddle.get_cuda_rng_state, paddle.set_cuda_rng_state)]:
            state, first = get_state(), paddle.rand([4]).tolist()
            self.assertNotEqual(paddle.rand([4]).tolist(), first)
            set_state(state)
            self.assertEqual(paddle.rand([4]).tolist(), first)
        self.assertRaisesRegex(ValueError, "2 GPUs, but 1", paddle.set_cuda_rng_state, state[:1])

    def test_memory_figures_follow_the_tensors(self):
        for module in SPELLINGS:
            module.reset_max_memory_allocated()
            before = module.memory_allocated()
            held = paddle.empty([MEGABYTE], "uint8")
            self.assertEqual(module.memory_allocated(f"gpu:{RANK}"), before + MEGABYTE)
            self.assertGreaterEqual(module.max_memory_reserved(), module.memory_reserved(RANK))
            del held
            module.empty_cache()
            self.assertEqual((module.memory_allocated(), module.max_memory_allocated()), (before, before + MEGABYTE))
            module.reset_peak_memory_stats()
            self.assertEqual(module.max_memory_allocated(), before)
            with self.lacks("memory figures for any GPU but the current one"):
                module.memory_allocated(1 - RANK)
        free, total = paddle.cuda.mem_get_info()
        self.assertTrue(0 < free <= total == paddle.cuda.get_device_properties().total_memory)

    def test_auto_cast_may_end_in_a_static_graph(self):
        self.addCleanup(paddle.disable_static)
        with paddle.amp.auto_cast():
            paddle.enable_static()
        paddle.disable_static()
        self.assertFalse(paddle.amp.is_autocast_enabled())

    def test_tools_do_nothing_or_are_refused_by_name(self):
        paddle.cuda.nvtx.range_push("step")
        paddle.cuda.nvtx.range_pop()
        for what, call in {
            "CUDA graphs": CUDAGraph,
            "the CUDA runtime": paddle.cuda.cudart,
            "CUDA's allocator": paddle.device.cuda.memory_summary,
            "a stream's CUDA handle": lambda: paddle.cuda.current_stream().stream_base.cuda_stream,
        }.items():
            with self.lacks(what):
                call()


class Distributed(Case):
    MESH = dist.ProcessMesh([0, 1])
    VALUES = np.random.default_rng(0).uniform(-1, 1, (4, 6)).astype("float32")

    def by_rows(self, array):
        return dist.shard_tensor(array, self.MESH, [dist.Shard(0)])

    def test_placing(self):
        given = self.by_rows(self.VALUES)
        for moved in (given.cuda(), given.pin_memory(), given.to("gpu")):
            np.testing.assert_array_equal(moved._local_value().numpy(), np.split(self.VALUES, 2)[RANK])

    def test_amp_rounds(self):
        def half(array):
            return array.astype("float16").astype("float32")

        layer = paddle.nn.Linear(1, 6, bias_attr=False)
        layer.weight.set_value(self.VALUES[:1])
        layer.weight = dist.shard_tensor(layer.weight, self.MESH, [dist.Shard(1)])
        for level in ("O1", "O2"):
            paddle.amp.decorate(layer, level=level)
            with paddle.amp.auto_cast(level=level):
                out = layer(self.by_rows(self.VALUES[:, :1].copy()))
            np.testing.assert_array_equal(out.numpy(), half(half(self.VALUES[:, :1]) @ half(self.VALUES[:1])))
        np.testing.assert_array_equal(layer.weight.numpy(), half(self.VALUES[:1]))

    def test_cross_entropy_is_exact_or_refused(self):
        labels = self.VALUES.argmin(1, keepdims=True)
        expected = np.log(np.exp(self.VALUES).sum(1)) - self.VALUES.min(1)
        loss = F.softmax_with_cross_entropy(self.by_rows(self.VALUES), self.by_rows(labels))
        np.testing.assert_allclose(loss.numpy().ravel(), expected, rtol=1e-6)
        with self.lacks("a cross entropy of distributed tensors with logits that are more than 64 apart"):
            F.softmax_with_cross_entropy(self.by_rows(1000 * self.VALUES), self.by_rows(labels))

    def test_those_that_work_on_a_ranks_own_data_refuse(self):
        given, labels, counts = self.by_rows(self.VALUES), self.by_rows(np.arange(4)), paddle.to_tensor([2, 2])
        for name, call in {
            "margin_cross_entropy": lambda: F.margin_cross_entropy(given, labels),
            "class_center_sample": lambda: F.class_center_sample(labels, 6, 2),
            "global_scatter": lambda: moe_utils.global_scatter(given, counts, counts),
            "global_gather": lambda: moe_utils.global_gather(given, counts, counts),
        }.items():
            with self.lacks(f"{name} on distributed tensors"):
                call()


if __name__ == "__main__":
    unittest.main()
