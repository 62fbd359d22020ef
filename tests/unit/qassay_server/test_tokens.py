import asyncio

import pytest

from qassay import QassayError
from qassay_server.grpc.tokens import Tokens
from qassay_server.pools.addresses import check_address, find_replicas

TOKEN = "Zm9v+/" * 6 + "=="


@pytest.mark.parametrize(
    "text",
    [
        f"ada={TOKEN}",
        f"\ufeffada={TOKEN}\r\n\r\n",
        f"# the lab\n\n  ada = {TOKEN}  \nada={'x' * 32}\n",
        f'ada="{TOKEN}"\n',
    ],
)
def test_a_tokens_file_is_read_as_people_type_it(tmp_path, text):
    (tmp_path / "tokens").write_bytes(text.encode())
    tokens = Tokens({"owner": "o" * 32, "service": None}, tmp_path / "tokens")
    offers = (TOKEN, "o" * 32, TOKEN[:-1], "", "\ud800")
    assert [tokens.name_of(offer) for offer in offers] == ["ada", "owner", None, None, None]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"ada=short", "32 to 1,024"),
        (f"\n{TOKEN}".encode(), "Line 2"),
        (f"ada={TOKEN}\nbob={TOKEN}".encode(), "repeats"),
        (f"ada={TOKEN}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_tokens_file_is_refused_without_quoting_it(tmp_path, content, advice):
    (tmp_path / "tokens").write_bytes(content)
    with pytest.raises(QassayError, match=advice) as error:
        Tokens({}, tmp_path / "tokens")
    assert TOKEN[:12] not in error.value.message


def test_a_pool_is_listed_by_name_by_commas_or_in_a_file(tmp_path):
    (tmp_path / "pool").write_bytes("\ufeff127.0.0.1:1 # first\r\n\r\n[::1]:2\r\n".encode())
    for address in ("127.0.0.1:1, [::1]:2", f"file:{tmp_path / 'pool'}"):
        check_address(address, "VARIABLE")
        assert asyncio.run(find_replicas(address)) == {"127.0.0.1:1", "[::1]:2"}
    assert "127.0.0.1:3" in asyncio.run(find_replicas("dns:///localhost:3"))


@pytest.mark.parametrize("address", ["runner", "http://runner:9770", "a:1,b", "a:97700", "a:²"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(QassayError, match="VARIABLE holds"):
        check_address(address, "VARIABLE")
