import json
import tempfile
import unittest
from pathlib import Path

from gen_tests.testing import Script, assert_parity, matrix_value

RANKS = 2


class TestDataParallel(unittest.TestCase):
    def new_folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def test_matches_one_process(self):
        optimizer, onchip, rts = matrix_value("opt"), matrix_value("onchip", bool), matrix_value("rts", bool)
        switches = ["--offload"] * (not onchip) + ["--shard"] * rts
        parallel, alone = self.new_folder(), self.new_folder()

        assert_parity(
            Script("train.py", RANKS, [optimizer, parallel, *switches]),
            Script("train.py", 1, [optimizer, alone]),
            atol=1e-6,
        )

        # Parity would also hold if the switches did nothing, so look at the bytes of optimizer state in memory.
        whole = json.loads((alone / "0.json").read_text())["during"]
        reports = [json.loads((parallel / f"{rank}.json").read_text()) for rank in range(RANKS)]
        for report in reports:
            self.assertGreater(report["during"], 0)
            self.assertEqual(report["between"], report["during"] if onchip else 0)
        self.assertEqual(sum(report["during"] for report in reports), whole if rts else whole * RANKS)
