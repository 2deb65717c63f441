from gen_tests.testing import TestMultipleAccelerators


class TestSumOnDevices(TestMultipleAccelerators):
    def test_on_two_devices(self):
        self.run_mnist_2accelerators("sum_ranks.py")
