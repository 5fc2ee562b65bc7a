"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from stylo_extract import compiled
from tests.support.net import CRAWLER, PERSON, fetch, free_port
from tests.support.programs import Server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_both_packages(wheel):
    sources = {
        file.relative_to(ROOT / top).as_posix()
        for top in ("proxy", "extract")
        for file in (ROOT / top).glob("stylo_*/**/[!.]*")
        if file.is_file() and {"__pycache__", "_built"}.isdisjoint(file.parts)
    }
    assert "stylo_proxy/demo/site/index.html" in sources
    assert sources - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_the_wheel_is_built_for_this_platform_when_it_holds_compiled_modules(wheel):
    has_libraries = any(name.endswith(".so") for name in zipfile.ZipFile(wheel).namelist())
    assert has_libraries == compiled.IN_USE
    assert wheel.name.endswith("-py3-none-any.whl") != has_libraries


def test_a_machine_with_no_compiler_gets_a_wheel_of_the_source_alone(tmp_path):
    for name in ("extract", "proxy"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("_built", "__pycache__"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-m", "build", "--no-isolation", "--wheel", tmp_path]
    built = subprocess.run(command, env=os.environ | {"CC": "no-such-compiler"}, capture_output=True, text=True)
    assert [wheel.name.endswith("-py3-none-any.whl") for wheel in tmp_path.glob("dist/*")] == [True]
    assert "was not compiled" in built.stdout + built.stderr and "Traceback" not in built.stdout + built.stderr


def test_the_installed_wheel_serves_the_demo_from_an_empty_folder(wheel, tmp_path):
    """CI fetches the dependencies, to prove their list. Elsewhere they are borrowed, so no network is needed."""
    python, port = tmp_path / "venv/bin/python", free_port()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    borrow = [] if os.environ.get("CI") else ["--no-deps"]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", *borrow, wheel], check=True)
    if borrow:
        (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert subprocess.check_output([python.with_name("stylo"), "--version"], text=True).startswith("stylo 0.")
    (folder := tmp_path / "empty").mkdir()
    with Server([python, "-m", "stylo_proxy.demo", "--listen", str(port), "--admin", "off"], port, folder) as demo:
        for path in ("/", "/?again"):  # the second waits for the first to be learned, which imports the rest
            assert "\n# A first loaf\n" in fetch(port, path, CRAWLER).text
        assert fetch(port, "/", PERSON).body == (ROOT / "proxy/stylo_proxy/demo/site/index.html").read_bytes()
        assert "Traceback" not in demo.log() and (folder / ".stylo").is_dir()
