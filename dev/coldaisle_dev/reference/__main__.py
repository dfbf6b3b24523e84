"""`python -m coldaisle_dev.reference CHART FOLDER`."""

import sys
from pathlib import Path

from coldaisle_dev.reference import pages

for name, text in pages(Path(sys.argv[1])).items():
    Path(sys.argv[2], name).write_text(text, encoding="utf-8")
