#!/usr/bin/env python3
"""Opens the HTML report of the real records in headless Chromium, and checks what it shows.

Usage: page_check.py MEMSTRAT
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

RECORDS = Path(__file__).resolve().parent.parent / "docs" / "records"
MEMSTRAT = sys.argv.pop(1)

# The page allows no script, so a second page looks at it through a frame of the wanted width.
INSPECTOR = """<iframe src="report.html" style="width:%dpx;height:800px;border:0"></iframe>
<pre id="facts"></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const lead = page.querySelector('h1 + p').innerText;
  all('details').forEach(details => details.open = true);
  const charts = all('figure svg').filter(svg => svg.getBoundingClientRect().width > 0);
  const inside = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1;
  const edges = page.documentElement.getBoundingClientRect();
  const crosses = (line, text) => {
    const a = line.getBoundingClientRect(), b = text.getBoundingClientRect();
    return a.right > b.left && a.left < b.right && a.bottom > b.top + 2 && a.top < b.bottom - 2;
  };
  facts.textContent = JSON.stringify({
    lead, text: page.body.innerText, figures: all('figure').map(figure => figure.id),
    charts: charts.length,
    scale: Math.min(...charts.map(svg => svg.clientWidth / svg.viewBox.baseVal.width)),
    clipped: charts.flatMap(svg => [...svg.querySelectorAll('text')].filter(
      text => !inside(text.getBoundingClientRect(), svg.getBoundingClientRect())
    )).map(text => text.textContent),
    crossed: charts.flatMap(svg => [...svg.querySelectorAll('text')].filter(
      text => [...svg.querySelectorAll('line')].some(line => crosses(line, text))
    )).map(text => text.textContent),
    hidden: all('td').filter(cell => cell.textContent && (
      !cell.getClientRects().length || !inside(cell.getBoundingClientRect(), edges)
    )).map(cell => cell.textContent),
    tips: all('svg title').map(title => title.textContent),
    sideways: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    active: all('script, img, link, iframe, [src], [href], [onload], [onerror]').length,
    paper: frames[0].getComputedStyle(page.body).backgroundColor,
  });
};
</script>"""


class PageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def assert_legible(self, page):
        self.assertEqual((page["clipped"], page["crossed"], page["hidden"]), ([], [], []))
        self.assertEqual((page["sideways"], page["active"]), (False, 0))

    def report(self, *records):
        outputs = ["--html", self.folder / "report.html", "--svg", self.folder / "svg"]
        subprocess.run([MEMSTRAT, "report", *records, *outputs], check=True, capture_output=True)

    def look(self, width, *flags):
        inspector = self.folder / "inspector.html"
        inspector.write_text(INSPECTOR % width)
        chromium = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
        chromium += ["--allow-file-access-from-files", "--disable-background-networking"]
        chromium += [f"--user-data-dir={self.folder / 'profile'}", *flags, inspector.as_uri()]
        dom = subprocess.run(chromium, check=True, capture_output=True, text=True, timeout=120)
        return json.loads(unescape(re.search(r'id="facts">(.*?)</pre>', dom.stdout, re.S)[1]))

    def test_real_records_on_a_desktop_and_a_phone(self):
        self.report(*(RECORDS / f"{name}.json" for name in ("run", "timeline", "sweep", "passes")))
        record = json.loads((RECORDS / "run.json").read_text())
        for width in (1000, 375):
            page = self.look(width)
            self.assertTrue(page["lead"].startswith("Verdict: "))
            for words in (
                record["device"]["name"],
                "Method",
                "between 4 MiB and 16 MiB",
                "MEMSTRAT_MANAGED=OFF",
            ):
                self.assertIn(words, page["text"])
            for figure in ("1-bars", "1-phases", "2-timeline", "3-throughput-1", "4-winners"):
                self.assertIn(figure, page["figures"])
            for result in record["cases"][0]["results"]:
                if result["status"] == "ok" and 0.01 <= result["median_s"] < 0.0999:
                    self.assertIn(f"{1e3 * result['median_s']:.1f} ms", page["text"])
            self.assertTrue(
                any(tip.startswith("upload, chunk 1, stream 1") for tip in page["tips"])
            )
            self.assertEqual(page["charts"], len(page["figures"]))
            self.assertGreater(page["scale"], 0.85, "chart text would be too small")
            self.assert_legible(page)
        for chart in (self.folder / "svg").iterdir():
            self.assertTrue(ElementTree.parse(chart).getroot().tag.endswith("svg"))

    def test_a_fleet_on_a_desktop_and_a_phone(self):
        records = (RECORDS / "run.json", RECORDS / "busy-host.json")
        command = [MEMSTRAT, "fleet", *records, "--html", self.folder / "report.html"]
        subprocess.run(command, check=True, capture_output=True)
        for width in (1000, 375):
            page = self.look(width)
            self.assertEqual(page["charts"], 1)
            self.assert_legible(page)

    def test_the_theme_follows_the_reader(self):
        self.report(RECORDS / "run.json")
        self.assertEqual(self.look(1000)["paper"], "rgb(255, 255, 255)")
        self.assertEqual(self.look(1000, "--force-dark-mode")["paper"], "rgb(20, 24, 29)")

    def test_text_from_a_record_stays_text(self):
        markup = "</title></svg><img src=x onerror=alert(1)>"
        record = json.loads((RECORDS / "timeline.json").read_text())
        record["device"]["name"] = record["cases"][0]["results"][0]["strategy"] = markup
        (self.folder / "marked.json").write_text(json.dumps(record))
        self.report(self.folder / "marked.json")
        page = self.look(1000)
        self.assertIn(markup, page["text"])
        self.assertEqual(page["active"], 0)


if __name__ == "__main__":
    unittest.main()
