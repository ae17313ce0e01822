from datetime import date

import pytest

from envbuilder.languages.rust import toolchains


@pytest.mark.parametrize(
    ("files", "chosen", "nightly"),
    [
        ({}, "1.53.0", False),
        ({"rust-toolchain": "\ufeff1.45.0\r\n"}, "1.45.0", False),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "1.45"'}, "1.45.2", False),
        ({"rust-toolchain": "nightly-2020-05-01"}, "1.45.2", True),
        ({"rust-toolchain": "1.200"}, "1.60.0", False),
        ({"rust-toolchain": "1.2.0"}, "1.45.2", False),
    ],
)
def test_the_toolchain_is_the_one_asked_for_or_the_nearest_later(
    repository, files, chosen, nightly
):
    request = toolchains.requested_toolchain(
        repository.tree(files), "sub", date(2021, 5, 6)
    )  # 1.52 came out.
    offered = ["1.18.0", "1.45.0", "1.45.2", "1.51.0", "1.53.0", "1.60.0", "1.99.0.dev"]
    assert (toolchains.choose(request, offered), request.nightly) == (chosen, nightly)
