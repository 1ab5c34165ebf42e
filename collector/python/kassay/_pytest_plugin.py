"""The fixture `kassay_out`, and the option `--kassay-out`."""

import hashlib
import re
from pathlib import Path

import pytest

_LONGEST_NAME = 120


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--kassay-out",
        metavar="DIR",
        help="keep the bundle of each test that uses `kassay_out` in DIR",
    )


@pytest.fixture  # type: ignore[untyped-decorator, unused-ignore]
def kassay_out(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """A bundle's path that is this test's own, for `out=`."""
    kept, test = request.config.getoption("--kassay-out"), request.node.nodeid
    folder = Path(request.config.invocation_params.dir, kept) if kept else tmp_path
    folder.mkdir(parents=True, exist_ok=True)
    # Two tests may differ only in characters that a file's name cannot have.
    name = re.sub(r"[^\w.-]+", "-", test).strip(".-")[-_LONGEST_NAME:]
    return folder / f"{name}-{hashlib.sha256(test.encode()).hexdigest()[:8]}.zip"
