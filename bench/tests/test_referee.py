"""Contenders are scored warm, and none of them holds up a sweep."""

import os
import unittest
from collections import Counter
from pathlib import Path

from support import FolderTest, rows_by_contender

ONE_SUM = [
    *["-d", "cpu", "-n", "12", "-m", "small/sum/i32/1x4096", "-s", "selector", "--seconds", "0"],
    *["-p", "openmp,numpy", "--python", str(Path(__file__).with_name("scripted_peer.py"))],
    *["-o", "sum.csv"],
]


class Referee(FolderTest):
    def test_a_cold_first_call_is_not_the_score(self) -> None:
        self.sweep(0, *ONE_SUM)
        peer = rows_by_contender(self.folder / "sum.csv")["numpy"]
        self.assertEqual(peer["status"], "ok")
        # Scores are corrected for drift, by the rounds of segfold's own times.
        self.assertLess(float(peer["seconds"]), 59)

    def test_a_contender_that_overruns_is_left_out_on_resuming(self) -> None:
        options = [*ONE_SUM, "--resume", "--call-limit", "2"]
        self.assertIn("numpy (endless): one call took over 2 s", self.sweep(3, *options, HANGS="1"))
        self.sweep(0, *options, HANGS="1")
        rows = rows_by_contender(self.folder / "sum.csv")
        self.assertEqual((rows["numpy"]["status"], rows["numpy"]["detail"]), ("ok", "steady"))
        self.assertEqual(rows["typed"]["status"], "ok")

    @unittest.skipUnless(os.environ["SEGFOLD_HAS_CUDA"] == "ON", "it needs the simulator")
    def test_a_forced_plan_with_one_working_thread_is_not_run(self) -> None:
        case = ["-n", "17", "-m", "regular/sum/i32/1x131072", "-s", "many-segment"]
        self.sweep(0, "-d", "sim", *case, "-o", "sum.csv")
        forced = rows_by_contender(self.folder / "sum.csv")["many-segment"]
        self.assertEqual(forced["status"], "too-slow")
        self.assertIn("one thread would take 131072 elements", forced["detail"])

    def test_a_sample_spreads_over_every_family(self) -> None:
        few, more = (self.sweep(0, "-d", "cpu", "--list", "--sample", n).split() for n in "38")
        counts = Counter(name.split("/")[0] for name in more)
        self.assertEqual(counts.pop("groups"), 5)  # all that it has
        self.assertEqual(list(counts.values()), [8] * 11)
        self.assertLess(set(few), set(more))
        ragged = {name.split("/")[1] for name in more if name.startswith("ragged/")}
        self.assertEqual(ragged, {"sum", "argmax", "mss", "softmax", "spmv", "vector-sum"})
