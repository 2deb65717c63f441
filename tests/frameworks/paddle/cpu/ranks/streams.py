"""Streams, events and a group's shutdown, and DualPipe, which needs them."""

import time
import unittest

import numpy as np
import paddle
import paddle.distributed as dist
from common import RANK, check, data, everyone, tensor
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer

SPELLINGS = (paddle.device, paddle.device.cuda, paddle.cuda)


class Streams(unittest.TestCase):
    def test_a_stream_is_finished_at_once(self):
        for module in SPELLINGS:
            stream, event = module.Stream(priority=1), module.Event()
            self.assertIs(stream.record_event(event), event)
            module.current_stream().wait_event(event)
            module.current_stream().wait_stream(stream)
            for waited_for in (stream, event, stream.record_event(), module):
                waited_for.synchronize()
            self.assertTrue(stream.query() and event.query())
            self.assertRaises(TypeError, stream.wait_event, stream)
            self.assertRaises(TypeError, stream.wait_stream, event)

    def test_a_guard_restores_the_current_stream(self):
        before, other = paddle.device.current_stream(), paddle.device.Stream()
        for guard in (paddle.device.stream_guard, paddle.device.cuda.stream_guard, paddle.cuda.stream):
            with self.assertRaises(KeyError), guard(other), guard(None):
                self.assertEqual({module.current_stream() for module in SPELLINGS}, {other})
                raise KeyError
            self.assertEqual(paddle.device.current_stream(), before)
        self.assertEqual(paddle.device.set_stream(other), before)
        self.assertEqual(paddle.cuda.set_stream(before), other)

    def test_elapsed_time_is_in_milliseconds(self):
        start, end, untimed = paddle.device.Event(True), paddle.cuda.Event(enable_timing=True), paddle.device.Event()
        began = time.perf_counter()
        start.record()
        self.assertRaisesRegex(RuntimeError, "recorded", start.elapsed_time, end)
        time.sleep(0.02)
        end.record()
        self.assertTrue(20 <= start.elapsed_time(end) <= 1000 * (time.perf_counter() - began))
        untimed.record()
        self.assertRaisesRegex(RuntimeError, "enable_timing", start.elapsed_time, untimed)


class Shutdown(unittest.TestCase):
    def test_a_group_works_only_after_its_restart(self):
        group, value = dist.new_group([0, 1]), tensor(data(RANK, 3))
        for named in (None, group):
            dist.shutdown_process_group(named)
            self.assertRaisesRegex(RuntimeError, "shut down", dist.all_reduce, value, group=group)
            self.assertRaisesRegex(RuntimeError, "shut down", dist.barrier, group)
            dist.barrier()
            dist.restart_process_group(named)
            dist.all_reduce(value, group=group)
        check(value, 2 * everyone(3).sum(0))


class Product(nn.Layer):
    def __init__(self, index):
        super().__init__()
        self.index, self.weight = index, paddle.create_parameter([3, 3], "float32")
        self.weight.set_value(data(index, 3, 3))

    def forward(self, x):
        return (x[0] if isinstance(x, list) else x) @ self.weight


class Mean(nn.Layer):
    def forward(self, out, label):
        return (out[0] if isinstance(out, list) else out).mean()


class DualPipe(unittest.TestCase):
    def test_one_step(self):
        x, weights = data(9, 8, 3), [data(index, 3, 3) for index in range(4)]
        for overlaps in (False, True):
            strategy = fleet.DistributedStrategy()
            options = {"use_dualpipev": True, "overlap_p2p_comm": overlaps, "use_batch_p2p_comm": not overlaps}
            strategy.hybrid_configs = {"pp_degree": 2, "pp_configs": options}
            strategy.pipeline_configs = {"accumulate_steps": 4, "micro_batch_size": 2}
            fleet.init(is_collective=True, strategy=strategy)
            layers = [LayerDesc(Product, index) for index in range(4)]
            net = PipelineLayer(layers, num_stages=2, loss_fn=Mean(), use_dualpipev=True)
            optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(1.0, net.parameters()))
            loss = fleet.distributed_model(net).train_batch([tensor(x), tensor(x)], optimizer)
            np.testing.assert_allclose(loss.item(), np.linalg.multi_dot([x, *weights]).mean(), rtol=1e-5)
            own = {layer.index: layer.weight for layer in net.sublayers() if isinstance(layer, Product)}
            self.assertEqual(set(own), {RANK, 3 - RANK})
            for index, weight in own.items():
                before = np.linalg.multi_dot([x, np.eye(3), *weights[:index]])
                after = np.linalg.multi_dot([np.eye(3), np.eye(3), *weights[index + 1 :]])
                check(weight, weights[index] - before.T @ np.full((8, 3), 1 / 24) @ after.T, 1e-4)


if __name__ == "__main__":
    unittest.main()
