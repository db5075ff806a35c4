"""The sweep and the scripts read a results file however it was saved."""

import csv
import io
import sys

from support import ROOT, FolderTest

COLUMNS = (
    "case,family,operator,size,segments,length,bytes,contender,role,status,seconds,samples,"
    "gb_per_s,ceiling_share,speedup,detail"
)
# Speedups of 2, 8 and 0.96. The last misses a GPU's target, and would meet a CPU's.
PLAIN = f"""# device: cuda
# hardware: A card, revised
{COLUMNS}
regular/sum/i32/1x8,regular,sum,3,1,8,36,typed,selector,ok,1.0000e-03,9,,,,"large-segment"
regular/sum/i32/1x8,regular,sum,3,1,8,36,cub,peer,ok,2.0000e-03,9,,,,"sort, then ""sum""\"
regular/sum/i32/1x8,regular,sum,3,1,8,36,torch,peer,ok,4.0000e-03,9,,,,"sum"
regular/sum/i32/2x4,regular,sum,3,2,4,40,typed,selector,ok,1.0000e-03,9,,,,"many-segment"
regular/sum/i32/2x4,regular,sum,3,2,4,40,cub,peer,ok,8.0000e-03,9,,,,"rows"
fused/dot/f32/2x4,fused,dot,3,2,4,72,typed,selector,ok,1.0000e-03,9,,,,"many-segment"
fused/dot/f32/2x4,fused,dot,3,2,4,72,torch,peer,ok,9.6000e-04,9,,,,"bmm"
"""
LINES = PLAIN.splitlines(keepends=True)


def from_spreadsheet() -> str:
    """Every row has as many cells as the widest, and the columns are in another order."""
    rows = list(csv.reader(LINES))
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerows(row + [""] * (16 - len(row)) for row in rows[:2])
    writer.writerows([[name.title() for name in reversed(rows[2])], [""] * 16])
    writer.writerows(row[::-1] for row in rows[3:])
    return out.getvalue()


SAVED = {
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "a byte order mark": "\ufeff" + PLAIN,
    "blank lines": "\n" + PLAIN.replace("\n", "\n\n"),
    "no last line end": PLAIN.rstrip(),
    "upside down": "".join(reversed(LINES)),
    "sorted by contender": "".join(sorted(LINES, key=lambda line: line.split(",")[7:])),
    "from a spreadsheet": from_spreadsheet(),
}
DAMAGED = [
    ("", "header"),
    ("\ufeff\r\n\r\n", "header"),
    ("".join(LINES[:3]), "has no r"),
    (PLAIN + LINES[3], "line 11.* a second row for typed"),
    (PLAIN + "fused/dot/f32/4x2,fused\n", "line 11.* 2 cells"),
    (PLAIN.replace("8.0000e-03", "8ms"), "line 8.*8ms"),
    (PLAIN.replace("8.0000e-03", "0"), "line 8.*a time above zero"),
    (PLAIN.replace("seconds", "time"), "no column .seconds"),
]


class ResultsFile(FolderTest):
    def save(self, text: str, name: str = "saved.csv") -> str:
        (self.folder / name).write_bytes(text.encode())
        return name

    def compare(self, status: int, text: str) -> str:
        script = ROOT / "scripts/benchmarks/compare.py"
        return self.call(
            status, sys.executable, "-B", script, self.save(PLAIN, "plain.csv"), self.save(text)
        )

    def test_the_scores_stay_the_same(self) -> None:
        scores = self.sweep(0, "--summarize", self.save(PLAIN))
        self.assertRegex(scores, r"regular +\| 2 +\| 4.00x +\| 2.00x")
        self.assertRegex(scores, r"\*\*all\*\* +\| 3 +\| 1.96x +\| 0.96x")
        self.assertIn("1 of 3 cases miss a target", scores)
        for way, text in SAVED.items():
            with self.subTest(way):
                self.assertEqual(self.sweep(0, "--summarize", self.save(text)), scores)
                self.assertEqual(
                    self.compare(0, text),
                    "0 slower and 0 broken, of 3 measurements.\n"
                    "Time changed by +0.0% in the mean.\n",
                )

    def test_an_empty_or_damaged_file_is_refused(self) -> None:
        for text, cause in DAMAGED:
            with self.subTest(cause):
                self.assertRegex(self.sweep(2, "--summarize", self.save(text)), cause)
                self.assertRegex(self.compare(1, text), cause)

    def test_a_saved_file_is_resumed(self) -> None:
        options = ["-d", "cpu", "-n", "12", "-s", "selector", "-p", "none", "--seconds", "0"]
        options += ["--resume", "-o", "saved.csv", "-m"]
        self.sweep(0, *options, 'small/sum/i32/1x4096|,"')
        lines = (self.folder / "saved.csv").read_text().splitlines()
        self.save("\ufeff" + "\r\n".join(reversed(lines)))
        self.assertIn("Ran 1 cases", self.sweep(0, *options, "small/sum/i32/(1x4096|512x8)"))
        self.assertRegex(self.sweep(0, "--summarize", "saved.csv"), r"\*\*all\*\* +\| 2 ")

        swapped = "\n".join(lines).replace("segments,length", "length,segments")
        self.save(swapped)
        self.assertIn("have been changed", self.sweep(2, *options, "small/sum/i32/512x8"))
        self.assertEqual((self.folder / "saved.csv").read_text(), swapped)
