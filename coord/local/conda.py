"""Install a conda-forge package into a folder: `python -m coord.local.conda PACKAGE FOLDER`."""

import asyncio
import os
import sys

import rattler


async def install(package: str, prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads sometimes crash an interpreter that is shutting down.
