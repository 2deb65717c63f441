"""Two stages of fleet's pipeline, which exchange their messages in batches."""

import paddle
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_parallel import LayerDesc, PipelineLayer


def train(micro_batches):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 1, "pp_degree": 2}
    strategy.pipeline_configs = {"accumulate_steps": micro_batches, "micro_batch_size": 1}
    fleet.init(is_collective=True, strategy=strategy)
    layers = [LayerDesc(paddle.nn.Linear, 2, 2) for _ in range(2)]
    model = fleet.distributed_model(PipelineLayer(layers, num_stages=2, loss_fn=paddle.nn.MSELoss()))
    optimizer = fleet.distributed_optimizer(paddle.optimizer.SGD(parameters=model.parameters()))
    return model.train_batch([paddle.ones([micro_batches, 2])] * 2, optimizer)
