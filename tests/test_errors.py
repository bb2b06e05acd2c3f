import pytest

from coord.errors import redacted


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@host:1/0",
        "rediss://me:p@ss/hunter2@host",
        "unix:///run/r?db=1&password=hunter2",
        "https://host/t.csv?X-Amz-Signature=hunter2",
        "https://hunter2@host/t.csv",
    ],
)
def test_secret_in_a_url_is_masked(url):
    assert "hunter2" not in redacted(f"Cannot reach {url} today")
