"""A task's licence is the right SPDX id, or none."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from identify.vendor.licenses import LICENSES

from bugquarry.git import Tree, git
from verifier.audit.license_texts import spdx_id_of
from verifier.audit.licenses import license_of

TEXTS = {
    spdx_id: text.replace("[year]", "2024").replace("[fullname]", "Acme, Inc. and its affiliates")
    for spdx_id, text in LICENSES
}
MIT, APACHE, GPL, BSD = (TEXTS[name] for name in ("MIT", "Apache-2.0", "GPL-3.0", "BSD-3-Clause"))
APACHE_TERMS = APACHE.partition("APPENDIX")[0]
COMMONS_CLAUSE = (
    '"Commons Clause" License Condition v1.0\n\nThe License does not grant to you the right to '
    "Sell the Software.\n\nLicense: MIT\n\n"
)
BUSINESS_SOURCE = (
    "Business Source License 1.1\n\nLicensor: Acme\nChange Date: 2030-01-01\n"
    "Change License: Apache License, Version 2.0\n\nYou may make non-production use of it.\n"
)
SERVER_SIDE = (
    TEXTS["AGPL-3.0"]
    .replace("GNU AFFERO GENERAL PUBLIC LICENSE", "Server Side Public License")
    .replace("Remote Network Interaction", "Offering the Program as a Service")
)
PAIR = {"LICENSE-MIT": MIT, "LICENSE-APACHE": APACHE}
POINTER = {"LICENSE": "See LICENSE-MIT and LICENSE-APACHE.\n"}


def cargo(expression):
    return {"Cargo.toml": f'[package]\nlicense = "{expression}"\n'}


def committed(folder):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, *identity, "commit", "-qm", "Start")
    return Tree(folder, "HEAD")


def test_each_well_known_licence_is_told_from_the_others():
    short = {spdx_id: text for spdx_id, text in TEXTS.items() if len(text) < 12_000}
    assert {spdx_id: spdx_id_of(text) for spdx_id, text in short.items()} == {
        it: it for it in short
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"LICENSE.md": f"\ufeff# The {MIT}".replace("\n", "\r\n"), "license.py": "x = 1"}, "MIT"),
        ({"MIT-LICENSE.txt": MIT}, "MIT"),
        ({"LICENSE": BSD.replace("the copyright holder", "Acme Labs")}, "BSD-3-Clause"),
        ({"LICENSE": APACHE_TERMS}, "Apache-2.0"),
        ({"LICENSE": APACHE[APACHE.index("Copyright [yyyy]") :]}, "Apache-2.0"),
        ({"COPYING": GPL, "LICENSE-THIRD-PARTY": MIT}, "GPL-3.0"),
        ({"COPYING": GPL, "COPYING.LESSER": TEXTS["LGPL-3.0"]}, "LGPL-3.0"),
        (PAIR, "Apache-2.0 OR MIT"),
        (PAIR | POINTER | cargo("MIT/Apache-2.0"), "Apache-2.0 OR MIT"),
        (PAIR | cargo("MIT AND Apache-2.0"), "Apache-2.0 AND MIT"),
        (PAIR | POINTER, None),
        ({"COPYING": GPL, "LICENSE.jquery": MIT}, None),
        ({"COPYING": GPL, "LICENSE-MIT": MIT}, None),
        ({"LICENSE-CODE": MIT, "LICENSE-DOCS": TEXTS["CC-BY-4.0"]}, None),
        ({"LICENSE": f"{GPL}\nThis program includes a library under these terms:\n{MIT}"}, None),
        ({"LICENSE": BUSINESS_SOURCE}, None),
        ({"LICENSE": BUSINESS_SOURCE, "LICENSE-APACHE": APACHE} | cargo("Apache-2.0"), None),
        ({"LICENSE": COMMONS_CLAUSE + MIT}, None),
        ({"LICENSE": MIT, "LICENSE.commons-clause": COMMONS_CLAUSE}, None),
        ({"LICENSE": SERVER_SIDE}, None),
        ({"LICENSE": "Elastic License 2.0\n\nYou may not provide it as a hosted service."}, None),
        ({"LICENSE": f"{APACHE_TERMS}\nCommercial use needs a license from the owner."}, None),
        ({"LICENSE": f"With additional conditions: keep our logo.\n{APACHE}"}, None),
        ({"LICENSE": MIT.replace("affiliates", "affiliates. Academic use only.")}, None),
        ({"LICENSE": "MIT License\n\nThis code is part of Acme, and has its licence."}, "MIT"),
        ({"LICENSE": "MIT License\n\nThe Commons Clause applies."}, None),
        ({"LICENSE": "Modified MIT License"}, None),
        ({"README.md": MIT}, None),
    ],
)
def test_a_repository_has_its_licence_or_none(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert license_of(committed(tmp_path)) == expected


@pytest.mark.parametrize(
    ("target", "expected"), [("legal/link", "MIT"), ("LICENSE", None), ("../MIT License", None)]
)
def test_a_symbolic_link_is_followed_within_the_repository(tmp_path, target, expected):
    (tmp_path / "legal").mkdir()
    (tmp_path / "legal" / "terms").write_text(MIT)
    (tmp_path / "legal" / "link").symlink_to("./terms")
    (tmp_path / "LICENSE").symlink_to(target)
    assert license_of(committed(tmp_path)) == expected


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(["MIT", "BSD-2-Clause", "ISC"]), st.integers(40, 120), st.data())
def test_layout_changes_nothing_and_a_condition_anywhere_does(spdx_id, width, data):
    head, _, body = TEXTS[spdx_id].partition("affiliates")
    assert spdx_id_of(f"{head}\n{textwrap.fill(body, width)}") == spdx_id
    words = body.split()
    words.insert(data.draw(st.integers(0, len(words))), "for non-commercial purposes")
    assert spdx_id_of(f"{head}\n{' '.join(words)}") is None


@pytest.mark.parametrize("text", [MIT, BSD], ids=["MIT", "BSD"])
@pytest.mark.parametrize(
    "terms",
    [" - non-commercial use only", " (Not For Resale)", ", FOR ACADEMIC USE", "; no military work"],
)
def test_terms_beside_a_holders_name_make_another_licence(text, terms):
    assert spdx_id_of(text.replace("affiliates", f"affiliates{terms}")) is None
    assert spdx_id_of(text.replace("affiliates", "affiliates, and jo van dam (@jo)"))
    assert spdx_id_of(BSD.replace("the copyright holder", f"Acme{terms}")) is None
