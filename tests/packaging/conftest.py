"""One release build of a clone, of which only what was installed and packed is left."""
import shutil

import pytest

from tests.packaging.steps import JOBS, clone, run


@pytest.fixture(scope="session")
def delivered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delivered")
    source, build = folder / "source", folder / "source/build"
    clone(source)
    run("cmake", "-S", source, "-B", build)
    run("cmake", "--build", build, "--parallel", JOBS)
    run("cmake", "--install", build, "--prefix", folder / "first-prefix")
    run("cpack", cwd=build)
    [package] = build.glob("*.deb")
    package.rename(folder / "cairn.deb")
    shutil.rmtree(source)
    (folder / "first-prefix").rename(folder / "prefix")
    return folder


@pytest.fixture(scope="session")
def deb(delivered):
    return delivered / "cairn.deb"


@pytest.fixture(scope="session", params=["installed", "unpacked"])
def prefix(request, delivered, deb):
    """What `cmake --install` gave, and what the .deb holds."""
    if request.param == "installed":
        return delivered / "prefix"
    run("dpkg-deb", "--extract", deb, delivered / "unpacked")
    return delivered / "unpacked/usr"
