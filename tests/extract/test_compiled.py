import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stylo_extract import compiled

CASES = Path(__file__).with_name("cases")
REPORT = """
import sys, yaml
from stylo_extract import extract
from stylo_extract.page import reader
print(reader.__file__.endswith(".so"))
for case in yaml.safe_load(open(sys.argv[1])):
    print(extract(case.get("html") or case.get("body", ""), "https://example.com/a/b").markdown)
"""


def convert_cases(**environment):
    command = [sys.executable, "-c", REPORT, str(CASES / "pages.yaml")]
    output = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout
    is_compiled, _, markdown = output.partition("\n")
    return is_compiled == "True", markdown


@pytest.fixture
def built():
    if not compiled.IN_USE:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nothing is compiled: install gcc and Python's headers")


def test_the_source_gives_the_same_markdown_as_the_compiled_modules(built):
    fast, markdown = convert_cases()
    assert fast
    assert len(markdown) > 5000
    assert convert_cases(STYLO_COMPILED="0") == (False, markdown)


def test_an_edited_source_outranks_what_was_compiled_from_it(built, tmp_path):
    shutil.copytree(compiled.PACKAGE, tmp_path / "stylo_extract")
    assert convert_cases(PYTHONPATH=str(tmp_path))[0]
    with (tmp_path / "stylo_extract/page/tree.py").open("a") as source:
        source.write("# edited\n")
    assert not convert_cases(PYTHONPATH=str(tmp_path))[0]


@pytest.mark.parametrize("source", compiled.SOURCES, ids=str)
def test_no_compiled_module_relies_on_cached_property(source):
    assert "cached_property" not in (compiled.PACKAGE / source).read_text()
