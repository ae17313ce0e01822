import pytest

from envbuilder.languages.markdown import code_blocks


@pytest.mark.parametrize(
    ("statement", "blocks"),
    [
        ("It fails:\n        ```py\n        a\n        ```", ["a"]),
        ("1. Run\n   ```\na\n   ```\n2. Then\n   ```PY,x\n   b\n   ```", ["a", "b"]),
        ("<details>\n```\na\n```\n</details>", ["a"]),
        ("> ```\n> a\n> ```\nText\n```\nb\n```", ["a", "b"]),
        ("````\n```\na\n```\n````", ["```\na\n```"]),
        ("```sh\na\n```\n~~~\nb", ["b"]),
        ("```a``` is inline", []),
    ],
)
def test_a_fence_counts_wherever_people_put_it(statement, blocks):
    assert code_blocks(statement, ("py",))[0] == blocks


def test_the_text_outside_keeps_a_mark_for_each_block():
    assert code_blocks("One\r\n```sh\r\na\r\n```\r\nTwo", ())[1] == "One\n```\nTwo"
