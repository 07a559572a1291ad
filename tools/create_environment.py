"""Install a conda environment file into a folder, with no conda tool. The Makefile runs this."""

import argparse
import asyncio
import subprocess
from pathlib import Path

import rattler
import yaml

PIP_NAMES = {"pytorch": "torch", "torchvision": "torchvision"}
TORCH_PACKAGES = {*PIP_NAMES, "libtorch", "pytorch-cpu", "torchvision-extra-decoders"}
# pip's torch would load the system's C++ library, which can be too old for conda's packages. Python
# runs this line at its start, and the library that is loaded first serves them all.
LOAD_CPP_LIBRARY = "import ctypes, sys; ctypes.CDLL(sys.base_prefix + '/lib/libstdc++.so.6')\n"


async def create(environment_file: Path, prefix: Path, cuda: bool) -> None:
    """Solve and install. With `cuda`, torch and torchvision come from pip's CUDA builds.

    They keep the solved versions, since detectron2's extension is compiled against that torch.
    """
    environment = yaml.safe_load(environment_file.read_text(encoding="utf-8"))
    packages = await rattler.solve(
        environment["channels"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    versions = {package.name.normalized: package.version for package in packages}
    if cuda:
        packages = [x for x in packages if x.name.normalized not in TORCH_PACKAGES]
    await rattler.install(packages, target_prefix=prefix.resolve(), show_progress=False)
    if cuda:
        pip = [prefix / "bin/python", "-m", "pip", "install", "--no-compile"]
        requirements = [f"{PIP_NAMES[name]}=={versions[name]}" for name in PIP_NAMES]
        subprocess.run([*pip, *requirements], check=True)
        major, minor = versions["python"].as_major_minor()
        site_packages = prefix / f"lib/python{major}.{minor}/site-packages"
        (site_packages / "load_cpp_library.pth").write_text(LOAD_CPP_LIBRARY, encoding="ascii")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment_file", type=Path)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--cuda", action="store_true", help="take a CUDA build of torch")
    asyncio.run(create(**vars(parser.parse_args())))
