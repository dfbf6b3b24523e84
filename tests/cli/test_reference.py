import re
from pathlib import Path

import pytest

from coldaisle_dev.reference import pages, values

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "coldaisle"


@pytest.fixture(scope="module")
def generated():
    return pages(CHART)


def test_the_reference_is_what_make_generate_writes(generated):
    files = (ROOT / "docs" / "reference").iterdir()
    assert {file.name: file.read_text(encoding="utf-8") for file in files} == generated


def test_it_lists_every_annotation_and_label_that_the_product_names(generated):
    files = [
        *CHART.glob("templates/*"),
        *(
            file
            for part in ("cluster", "extender", "operator")
            for file in ROOT.glob(f"{part}/**/*.py")
        ),
    ]
    key = re.compile(r"(?:\{GROUP\}|coldaisle\.dev)/([a-z-]+)\b")
    named = {name for file in files for name in key.findall(file.read_text(encoding="utf-8"))}
    assert "evict" in named
    assert named - set(key.findall(generated["annotations.md"])) == set()


def test_every_metric_that_the_manual_names_exists(generated):
    metric = re.compile(r"`(coldaisle_[a-z_]+)[`{ ]")
    texts = (page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    named = {name for text in texts for name in metric.findall(text)}
    packages = {folder.name for folder in ROOT.glob("*/coldaisle_*")}
    assert "coldaisle_query_up" in named
    assert named - packages - set(metric.findall(generated["metrics.md"])) == set()


def test_a_value_means_what_the_comment_above_it_says():
    text = "# Outer.\nouter:\n  # One | or\n  # two.\n  #   example: 1\n  a: {b: 1}\n  c: x\n"
    assert list(values.page(text))[-1].splitlines()[2:] == [
        "| `outer` |  | Outer. |",
        '| `outer.a` | `{"b": 1}` | One \\| or two. |',
        '| `outer.c` | `"x"` |  |',
    ]
