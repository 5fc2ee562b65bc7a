"""Compiles the hot modules while Stylo is installed. If that fails, the install goes on without them.

`python hatch_build.py` builds them again in a checkout.
"""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

compiled = runpy.run_path(str(Path(__file__).parent / "extract/stylo_extract/compiled.py"))
PACKAGE, BUILT = compiled["PACKAGE"], compiled["BUILT"]


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        if not compiled["is_wanted"]():
            return
        # mypyc ends the process when it fails.
        if subprocess.run([sys.executable, __file__]).returncode:
            self.app.display_warning("Stylo was not compiled, so it will convert pages more slowly.")
        elif version != "editable":
            build_data.update(pure_python=False, infer_tag=True)
            build_data["force_include"][str(BUILT)] = BUILT.relative_to(PACKAGE.parent).as_posix()


def build(scratch):
    from mypyc.build import mypycify
    from setuptools import Distribution
    from setuptools.command.build_ext import build_ext

    class InParallel(build_ext):
        def build_extensions(self):
            compile_all = self.compiler.compile

            def compile_each(sources, **options):
                with ThreadPoolExecutor(os.cpu_count()) as pool:
                    return [done for [done] in pool.map(lambda source: compile_all([source], **options), sources)]

            self.compiler.compile = compile_each
            super().build_extensions()

    os.chdir(scratch)
    shutil.copytree(PACKAGE, PACKAGE.name, ignore=shutil.ignore_patterns(BUILT.parent.name, "__pycache__"))
    # Other packages' types are left out, so that the result does not depend on what is installed.
    flags = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent", "--config-file="]
    sources = [str(PACKAGE.name / source) for source in compiled["SOURCES"]]
    group = compiled["GROUP"]
    extensions = mypycify([*flags, *sources], opt_level="1", debug_level="0", multi_file=True, group_name=group)
    command = InParallel(Distribution({"ext_modules": extensions}))
    command.build_lib = "lib"
    command.ensure_finalized()
    command.run()

    shutil.rmtree(BUILT, ignore_errors=True)
    BUILT.mkdir(parents=True)
    for library in Path("lib").rglob("*.so"):
        shutil.copy(library, BUILT / ".".join(library.relative_to("lib").parts))
    compiled["stamp"]().touch()


if __name__ == "__main__" and not compiled["stamp"]().exists():
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    if not (shutil.which(compiler) and Path(sysconfig.get_path("include"), "Python.h").exists()):
        sys.exit(f"To compile Stylo's hot modules, install {compiler} and Python's headers.")
    with tempfile.TemporaryDirectory() as folder:
        build(folder)
