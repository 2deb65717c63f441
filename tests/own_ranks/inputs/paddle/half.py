import paddle


def multiply():
    return paddle.ones([2, 2], "float16") @ paddle.ones([2, 2], "float16")
