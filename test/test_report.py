"""The report in a real browser, with a class name that holds markup."""

import html
import json
import re
import shutil
import subprocess

import pytest
from helpers import fourd, scores

from fourd_perception.model.checkpoint import SHIPPED

MARKUP = "</script><img src=x onerror=document.title=1>"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
USER = """<script>
const seen = { errors, images: document.images.length, title: document.title, said: [], clouds: new Set() };
const box = timeline.getBoundingClientRect();
const at = (share) => ({ clientX: box.left + share * box.width, clientY: box.top + 9 });
for (let share = 0.1; share < 1; share += 0.05) {
  timeline.dispatchEvent(new MouseEvent("click", at(share)));
  seen.said.push(document.getElementById("now").textContent);
  seen.clouds.add(viewer.toDataURL());
}
for (let turn = 0; turn < 5; turn++) timeline.dispatchEvent(new WheelEvent("wheel", { ...at(0.5), deltaY: -100 }));
timeline.dispatchEvent(new MouseEvent("click", at(0.95)));
seen.zoomed = document.getElementById("now").textContent;
seen.table = document.getElementById("actions").innerText;
document.body.textContent = "SEEN" + JSON.stringify({ ...seen, clouds: seen.clouds.size }) + "SEEN";
</script>"""


@pytest.fixture(scope="module")
def report(bag, expected, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("report"), expected[1][1].label
    model = shutil.copytree(SHIPPED / "tabletop", folder / "model")
    (model / "model.yaml").write_text((model / "model.yaml").read_text().replace(f"- {name}\n", f"- '{MARKUP}'\n"))
    (folder / "labels.csv").write_text((bag / "labels.csv").read_text().replace(name, MARKUP))
    assert fourd("replay", bag, "--model", model, "--labels", folder / "labels.csv", "--out", folder / "out") == 0
    return folder / "out"


def test_the_page_holds_no_markup_of_the_users_and_no_address(report):
    page = (report / "report.html").read_text()
    assert "<img" not in page
    assert "://" not in page
    assert MARKUP in scores(report)["actions"]


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")
def test_the_viewer_follows_the_timeline_which_zooms(report, tmp_path):
    watch = "<script>const errors = []; onerror = (error) => errors.push(error);</script><h1>"
    (tmp_path / "page.html").write_text((report / "report.html").read_text().replace("<h1>", watch) + USER)
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [BROWSER, "--headless", "--no-sandbox", *offline, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    page = subprocess.run([*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("SEEN(.*)SEEN", page.stdout)[1]))
    assert (seen["errors"], seen["images"], seen["title"][:8]) == ([], 0, "tabletop")
    assert seen["clouds"] == len(seen["said"])
    assert any(f"Truth: {MARKUP}" in said for said in seen["said"])
    assert MARKUP in seen["table"]
    assert 2.4 < float(seen["zoomed"].split()[0]) < 3.2 < float(seen["said"][-1].split()[0])
