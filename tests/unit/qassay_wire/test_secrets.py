"""Secrets are withheld whatever their form, and a script's data is not."""

import base64
import configparser
import csv
import json
import pickle
import random
import string
import tomllib

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay_wire.secret_files import withhold_secrets
from qassay_wire.secrets import without_secrets

RANDOM = random.Random(14)


def drawn(letters, length):
    return "".join(RANDOM.choices(letters, k=length))


ALPHANUMERIC = string.ascii_letters + string.digits
CLOUD_KEY = drawn(ALPHANUMERIC + "_-", 44)
OLD_TOKEN = drawn("0123456789abcdef", 128)
SHORT_HEX = drawn("0123456789abcdef", 40)
PLAIN = "correct-horse-battery"
KEY_LINES = [drawn(ALPHANUMERIC + "+/", 64) for _ in range(4)]
PEM = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('QiskitRuntimeService(channel="ibm_quantum", token="{}")', PLAIN),
        ("API_KEY: str = '{}'", PLAIN),
        ('IBM_TOKEN = (\n    "{}"\n)', PLAIN),
        ('os.environ["QISKIT_IBM_TOKEN"] = "{}"', PLAIN),
        ('os.getenv("IONQ_API_KEY", "{}")', PLAIN),
        ('config = {{"apiKey": "{}"}}', PLAIN),
        ('connect(password="{}")', "open sesame"),
        ('url = "https://ada:{}@example.org/x"', "hunter22"),
        ("# token: {}", PLAIN),
        ("shell.run_line_magic('env', 'IBM_TOKEN={}')", PLAIN),
        ('IBMQ.save_account("{}")', OLD_TOKEN),
        ('mine = "{}"', OLD_TOKEN),
        ('mine = "{}"', CLOUD_KEY),
        ("# {}", CLOUD_KEY),
        ('wandb.login(key="{}")', SHORT_HEX),
        ('provider = IonQProvider(\n    "{}",\n)', SHORT_HEX),
        ('headers = {{"Authorization": "Bearer {}"}}', SHORT_HEX),
        ('token = """\n{}\n""".strip()', SHORT_HEX),
        ("PASSWORD_DB = '{}'", "Tr0ub4dor&3"),
        ("DB_PASS = '{}'", "Tr0ub4dor&3"),
        ("requests.get(url, auth=('ada', '{}'))", "Tr0ub4dor&3"),
        ("def connect(host, token='{}'): ...", PLAIN),
        ("token = '{}'\nprint(token[:4], len(token))", PLAIN),
        (
            f"pair = 'AKIA{'A1' * 8}', '{{}}'",
            drawn(ALPHANUMERIC, 20) + "/" + drawn(ALPHANUMERIC, 19),
        ),
        ('x = "AKIA{}"', drawn(string.ascii_uppercase, 16)),
        ('x = "ghp_{}"', drawn(string.ascii_lowercase, 36)),
    ],
)
def test_a_typed_secret_is_withheld_and_the_code_keeps_its_lines(form, secret):
    code = form.format(secret)
    kept = without_secrets(code)
    assert secret not in kept and "WITHHELD" in kept
    assert kept.count("\n") == code.count("\n")
    compile(kept, "script.py", "exec")
    assert without_secrets(kept) == kept


@pytest.mark.parametrize(
    "code",
    [
        'secret = "1011001110001111"',
        "secret = 0x3f2a9c8b7d6e5f40a1",
        'password = "0110"',
        "secret = math.pi/4; per_token = n_layers*n_qubits; pwd = here/'data'; secret = 12345678",
        "password = 'open'\nangle = sum(map(ord, password))",
        "def oracle(secret): ...\noracle(secret='hello_world')",
        "token = 'entangle_all'\nwide = token.startswith('entangle')",
        "kinds = ['token', 'position_id']",
        "key = 'H0CX01RY1CX12RZ2H3'\ncount = key.count('CX')",
        'key = "X0Y1Z2X3Y4Z5X6Y7Z8X9"',
        'token = "hadamard"',
        'token = os.environ["IBM_TOKEN"]\napi_key = args.api_key\npassword = my_password',
        'token = "ibm_token.txt"; TOKEN_FILE = "some-long-name"; api_key = "IONQ_API_KEY"',
        'service.backend("ibm_brisbane"); np.load("h2o6q2l4d1t9s8x7a.npy")',
        f'SHA256 = "{drawn("0123456789abcdef", 64)}"',
        "from qiskit_ibm_runtime.fake_provider import FakeProviderForBackendV2",
        'token = "<your-api-key>"',
        "class EfficientSU2AnsatzWith4QubitsAnd2LayersModel: ...",
        "keys = np.array([0.123456789012345678e-01, 1.2345678901234567e+00])",
        'QPY = """\n' + base64.encodebytes(RANDOM.randbytes(57 * 300 + 30)).decode() + '"""',
        f'BLOB = "{base64.b64encode(RANDOM.randbytes(3000)).decode()}"',
    ],
    ids=lambda code: code[:30],
)
def test_a_scripts_own_data_stays(code):
    assert without_secrets(code) == code


def test_a_token_in_several_strings_is_withheld():
    kept = without_secrets(f"mine = ('{OLD_TOKEN[:64]}'\n    '{OLD_TOKEN[64:]}')")
    assert OLD_TOKEN[:64] not in kept and OLD_TOKEN[64:] not in kept


def test_nearly_every_random_key_is_found_with_no_name_to_help():
    keys = [drawn(ALPHANUMERIC + "_-", 44) for _ in range(1000)]
    assert sum(key in without_secrets(f"x = '{key}'") for key in keys) <= 20


def test_copies_stay_equal_and_different_secrets_stay_different():
    code = f"token = '{PLAIN}'; api_key = '{PLAIN[::-1]}'; same = token == '{PLAIN}'"
    names = {}
    exec(without_secrets(code), names)
    assert names["same"] and names["token"] != names["api_key"]


def ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return parser


def module(text):
    exec(text, names := {})
    return names


@pytest.mark.parametrize(
    ("path", "form", "look_up"),
    [
        ("apikey.json", '{"name": "a", "k": "%s", "n": 12345678}', lambda t: json.loads(t)["k"]),
        ("my-secrets.json", '[\n {"a": ["%s"]}\n]', lambda t: json.loads(t)[0]["a"][0]),
        (
            "credentials.yaml",
            "ibm:\n  - k: %s\n  - 3\n",
            lambda t: yaml.safe_load(t)["ibm"][0]["k"],
        ),
        ("secrets.toml", "[ibm]\r\nk = '%s'\r\n", lambda t: tomllib.loads(t)["ibm"]["k"]),
        ("creds.ini", "[ibm]\nk=%s\n", lambda t: ini(t)["ibm"]["k"]),
        ("accessKeys.csv", "id,k\na,%s\n", lambda t: next(csv.DictReader(t.splitlines()))["k"]),
        ("prod.env", "export K=%s\n", lambda t: t.split("=")[1].strip()),
        ("IBM_Token.txt", "%s\n", str.strip),
        ("token.txt", "%s==\n", str.strip),
        ("secrets/ibm.txt", "%s", str.strip),
        ("id_rsa", "%s", str.strip),
        ("client.pem", "-----BEGIN CERTIFICATE-----\n%s\n", str.strip),
        ("ibm_secrets.py", "# %s\nK = {'a': 'b'}", lambda t: module(t)["K"]["a"]),
        ("secrets_local.py", "def k():\n    return '%s'", lambda t: module(t)["k"]()),
    ],
)
def test_a_file_with_a_secrets_name_keeps_its_form_and_loses_its_values(path, form, look_up):
    kept = withhold_secrets({path: (form % "swordfish").encode()})[path].decode()
    assert "swordfish" not in kept
    assert look_up(kept) == "WITHHELD"


@pytest.mark.parametrize(
    ("path", "content", "secret"),
    [
        ("config.json", json.dumps({"layers": 3, "token": PLAIN}).encode(), PLAIN),
        ("config.yaml", f"layers: 3\napi_key: {PLAIN}\n".encode(), PLAIN),
        ("config.yaml", b"layers: 3\npassword: Tr0ub$dor3x\n", "Tr0ub"),
        ("config.xml", b"<c><password>Tr0ub4dor3x</password></c>", "Tr0ub"),
        ("ionq_key.txt", SHORT_HEX.encode(), SHORT_HEX),
        ("auth.json", json.dumps({"ionq": SHORT_HEX}).encode(), SHORT_HEX),
        ("ibm_secrets.py", f"import os\nK = os.getenv('K', '{PLAIN}')".encode(), PLAIN),
        ("other.pkl", pickle.dumps([OLD_TOKEN]), OLD_TOKEN),
        ("a.qasm", f"qubit q; // token: {PLAIN}".encode(), PLAIN),
        ("notes.txt", CLOUD_KEY.encode(), CLOUD_KEY),
        ("deploy.txt", PEM.encode(), KEY_LINES[2]),
        ("robot.json", json.dumps({"k": PEM}).encode(), KEY_LINES[0]),
        ("state.pkl", pickle.dumps({"token": CLOUD_KEY}), CLOUD_KEY),
        ("config.json", json.dumps({"token": PLAIN}).encode("utf-16"), PLAIN),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_secret_is_found_in_a_file_of_any_name(path, content, secret):
    kept = withhold_secrets({path: content})[path]
    assert secret.encode() not in kept.replace(b"\0", b"")
    if path == "state.pkl":
        assert pickle.loads(kept)["token"].startswith("WITHHELD")
    if path == "config.yaml":
        assert yaml.safe_load(kept)["layers"] == 3


def test_data_files_stay():
    image = np.random.default_rng(0).integers(45, 125, 200_000, dtype=np.uint8)
    files = {
        "image.npy": b"\0" + image.tobytes(),
        "rows.csv": "".join(f"{drawn(ALPHANUMERIC, 33)},0.5\n" for _ in range(200)).encode(),
        "secret.txt": b"1011\n",
        "my_secret.txt": b"0.25 0.5\n0.1 0.2\n",
        "key.npy": b"\x93NUMPY\1\0\1\1",
        "shared_secret.py": b"mode = 'linear'\n",
        "tokens.txt": b"alice loves bob\n",
        "secret_sharing.py": b"NAME = 'theta'  # Comments stay too.\n",
    }
    assert withhold_secrets(files) == files


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=5), inner),
        max_leaves=8,
    ),
    st.sampled_from([None, 1]),
)
def test_any_json_file_of_secrets_still_parses_with_its_keys(value, indent):
    def outline(item):
        if isinstance(item, dict):
            return {key: outline(inner) for key, inner in item.items()}
        return [outline(inner) for inner in item] if isinstance(item, list) else None

    text = json.dumps({"a": value}, indent=indent).encode()
    kept = withhold_secrets({"apikey.json": text})["apikey.json"]
    assert outline(json.loads(kept)) == outline({"a": value})
