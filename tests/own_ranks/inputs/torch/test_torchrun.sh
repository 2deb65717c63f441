python -m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port "$PADDLE_DIST_UT_PORT" abort.py
