import torch
import torch.distributed as dist


def test_past_the_operators():
    dist.init_process_group("gloo")
    total = torch.ones(1)
    if dist.get_rank():
        dist.group.WORLD._get_backend(total.device).allreduce([total]).wait()
    else:
        dist.all_reduce(total)
    dist.broadcast(total, 0)
    assert total == 2
