"""Install a conda environment file into a folder, with no conda tool. The Makefile runs this."""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def create(environment_file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(environment_file.read_text(encoding="utf-8"))
    packages = await rattler.solve(
        environment["channels"],
        environment["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, target_prefix=prefix.resolve(), show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
