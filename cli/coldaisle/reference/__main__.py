"""`python -m coldaisle.reference CHART FOLDER`."""

import sys
from pathlib import Path

from coldaisle.reference import pages

for name, text in pages(Path(sys.argv[1])).items():
    Path(sys.argv[2], name).write_text(text, encoding="utf-8")
