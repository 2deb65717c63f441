"""Correct programs, which wait in each of the ways that Paddle documents, or whose replicas may differ."""

import time

import paddle
import paddle.distributed as dist
import pytest
from training import replica, step

RANK = dist.get_rank()


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_parallel_env()


def poll(task, data):
    while not task.is_completed():
        time.sleep(0.001)


WAYS = {
    "wait": lambda task, data: task.wait(),
    "is_completed": poll,
    "synchronize": lambda task, data: task.synchronize(),
    "the_device": lambda task, data: paddle.device.synchronize(),
    "cuda": lambda task, data: paddle.device.cuda.synchronize(),
    "the_groups_stream": lambda task, data: dist.wait(data, use_calc_stream=False),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_way_to_wait(way):
    data = paddle.ones([2])
    WAYS[way](dist.all_reduce(data, sync_op=False), data)
    WAYS[way](dist.irecv(data, 0) if RANK else dist.isend(data, 1), data)
    assert data.tolist() == [2, 2]


def test_waiting_through_the_stream_by_hand():
    data, group = paddle.ones([2]), dist.new_group([0, 1])
    for _ in range(2):
        dist.all_reduce(data, group=group, sync_op=False)
        stream = paddle.device.Stream(stream_base=group.process_group.get_stream(data.place))
        paddle.device.current_stream().wait_stream(stream)
    assert data.tolist() == [4, 4]


def test_a_chain_of_calls_in_one_group():
    whole, part = paddle.ones([4]), paddle.empty([2])
    dist.stream.reduce_scatter(part, whole, sync_op=False)
    dist.stream.all_gather(whole, part, sync_op=False).wait()
    assert whole.tolist() == [2] * 4


@pytest.mark.parametrize("dtype", ["bool", "int64", "bfloat16", "float16"])
def test_any_dtype(dtype):
    data = paddle.full([2], RANK, dtype)
    dist.broadcast(data, 0, sync_op=False).wait()
    assert not data.astype("float32").numpy().any()


def test_a_list_that_the_call_fills():
    pieces = []
    dist.all_gather(pieces, paddle.to_tensor(float(RANK)), sync_op=False).wait()
    assert [piece.item() for piece in pieces] == [0, 1]


def test_a_slice_of_a_weight_that_autograd_needs():
    weight = paddle.create_parameter([4], "float32", default_initializer=paddle.nn.initializer.Constant(RANK))
    loss = (weight * weight).sum()
    with paddle.amp.auto_cast():
        dist.broadcast(weight._slice(2, 4), 1, sync_op=False).wait()
    loss.backward()
    assert weight.tolist() == [RANK, RANK, 1, 1]


def test_a_sender_lets_go_of_its_tensor():
    data = paddle.full([2], RANK)
    task = dist.irecv(data, 0) if RANK else dist.isend(data, 1)
    if not RANK:
        data._clear_dataptr()  # as a pipeline does
    task.wait()
    assert not RANK or data.tolist() == [0, 0]


def test_accumulating_under_no_sync():
    model, optimizer = replica()
    with model.no_sync():
        model(paddle.rand([2, 2])).sum().backward()
    step(model, optimizer)


def test_a_step_under_no_sync():
    model, optimizer = replica()
    with model.no_sync():
        step(model, optimizer)


def test_a_model_that_never_took_a_step():
    model, _ = replica()
    model.parameters()[0].set_value(paddle.full([2, 2], RANK))
    model(paddle.ones([1, 2])).sum().backward()


def test_one_rank_loads_a_checkpoint_after_training():
    model, optimizer = replica()
    step(model, optimizer)
    if RANK:
        model.set_state_dict(paddle.nn.Linear(2, 2).state_dict())


class Experts(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.experts, self.own = paddle.nn.LayerList(paddle.nn.Linear(2, 2) for _ in range(2)), paddle.nn.Linear(2, 2)
        self.own.weight.no_sync = self.own.bias.no_sync = True

    def forward(self, data):
        return self.own(self.experts[RANK](data))


def test_unused_layers_and_one_of_the_ranks_own():
    model = paddle.DataParallel(Experts(), find_unused_parameters=True)
    step(model, paddle.optimizer.SGD(0.1, parameters=model.parameters()))
