import pipeline


def test_it_trains():
    assert pipeline.train(micro_batches=4).isfinite()
