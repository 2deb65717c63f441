import paddle
import paddle.distributed as dist


def replica(**options):
    model = paddle.DataParallel(paddle.nn.Linear(2, 2), **options)
    return model, paddle.optimizer.SGD(0.1, parameters=model.parameters())


def step(model, optimizer):
    model(paddle.rand([4, 2]) + dist.get_rank()).square().sum().backward()
    optimizer.step()
    optimizer.clear_grad()
