import pytest
from tilescribe.core.addresses import redact


@pytest.mark.parametrize(
    ("address", "kept"),
    [
        ("https://ann:SECRET@example.org/a/b.tif?sig=SECRET", "https://example.org/b.tif"),
        ("/vsicurl/https://example.org/SECRET/{z}/{x}/{y}.png", "/vsicurl/https://example.org"),
        (
            "type=xyz&url=https%3A%2F%2Fexample.org%2F%3Fkey%3DSECRET",
            "type=xyz&url=https://example.org",
        ),
        ("PG: dbname=a user=SECRET password='SECRET too' x=1", "PG: dbname=a user= password= x=1"),
        ("C:\\imagery\\Zürich 2024.tif", "C:\\imagery\\Zürich 2024.tif"),
    ],
)
def test_credentials_are_removed(address, kept):
    assert redact(address) == kept
