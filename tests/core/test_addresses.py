import os
import random
import subprocess
import sys
from urllib.parse import quote

import pytest
from made import IN_QGIS
from tilescribe.core.addresses import redact, service_digest
from tilescribe.core.errors import RasterError

KEPT = {
    "https://ann:SECRET@example.org/a/b.tif?sig=SECRET": "https://example.org/b.tif",
    "https://ann@home.org:SECRET@example.org:8443/b.tif": "https://example.org:8443/b.tif",
    "ftp://ann:SE/CR#ET?@example.org/b.tif": "ftp://example.org/b.tif",
    "https://example.org?mail=ann@SECRET.org": "https://example.org",
    "https://example.org:81/SECRET@2x/b.tif": "https://example.org:81/b.tif",
    "http://[::1]:8000/SECRET/o'hare.tif#SECRET": "http://[::1]:8000/o'hare.tif",
    "https://example.org/b.tif;jsessionid=SECRET": "https://example.org",
    "https://example.org/get%3Fs%3DSECRET%26f%3Db.tif": "https://example.org",
    "/vsicurl/https://example.org/SECRET/{z}/{x}/{y}.png": "/vsicurl/https://example.org",
    "/vsicurl/ann:SECRET@example.org/b.tif?SECRET": "/vsicurl/example.org/b.tif",
    "/vsicurl?header.X-Id=SECRET&url=https%3A%2F%2Fa.org%2Fb.tif%3Fs%3DSECRET&proxy=SECRET": (
        "/vsicurl/https://a.org/b.tif"
    ),
    "/vsizip//vsicurl/https://a.org/SECRET/all.zip/b.tif": "/vsizip//vsicurl/https://a.org/b.tif",
    "/vsiaz/box/2024/b.tif?sv=2022&sig=SECRET": "/vsiaz/box/2024/b.tif",
    "/vsicrypt/key_b64=SECRET,file=/data/b.tif": "/vsicrypt/key_b64=,file=/data/b.tif",
    "/vsis3/box/b.tif|credential:AWS_ANY=SECRET|option:A=1": (
        "/vsis3/box/b.tif|credential:AWS_ANY=|option:A=1"
    ),
    "s3://SECRET:SECRET@box/2024/b.tif": "s3://box/2024/b.tif",
    "tls://ann:SECRET@10.0.0.1:8786": "tls://10.0.0.1:8786",
    'NETCDF:"/vsicurl/https://a.org/b.nc?t=SECRET":red': 'NETCDF:"/vsicurl/https://a.org":red',
    "type=xyz&url=https%3A%2F%2Fa.org%2Fa%20b%2FSECRET%3Fk%3DSECRET": "type=xyz&url=https://a.org",
    "authcfg=SECRET&http-header:X-Id=a%20SECRET&password=a%26SECRET&url=https://a.org/SECRET": (
        "authcfg=&http-header:X-Id=&password=&url=https://a.org"
    ),
    r"PG: dbname=a user=SECRET password='it\'s SECRET' x=1": "PG: dbname=a user= password= x=1",
    "PG:sslpassword = SECRET table=b": "PG:sslpassword =  table=b",
    "MSSQL:server=a;UID=SECRET;PWD={a;b=SECRET};table=b": "MSSQL:server=a;UID=;PWD=;table=b",
    "PLMosaic:api_key=SECRET,mosaic=global": "PLMosaic:api_key=,mosaic=global",
    "georaster:ann/SECRET@db,maps,7": "georaster:@db,maps,7",
    "geor:ann,SECRET,db,maps,7": "geor:,db,maps,7",
    "<ServerUrl>https://a.org/SECRET</ServerUrl><UserPwd>ann:SECRET</UserPwd>": (
        "<ServerUrl>https://a.org</ServerUrl><UserPwd></UserPwd>"
    ),
    "b.tif?sv=2022&x=SECRET, band 1: IReadBlock failed": "b.tif, band 1: IReadBlock failed",
    "sent Authorization: Bearer SECRET twice": "sent Authorization: Bearer  twice",
}
HARMLESS = [
    "C:\\imagery\\Zürich 2024.tif",
    "\\\\?\\C:\\user=ann\\b@2x.tif",
    "/data/key=3/100%25 sure?.tif",
    "file:///data/2024/b.mbtiles",
    "zip:///data/all.zip!2024/b.tif",
    "/vsis3/box/2024/b.tif",
    "HDF5:/data/b.h5://grids/red",
    "vrt:///data/b.tif?bands=3,2,1",
    "Did you mean: turkey OR token?",
]


@pytest.mark.parametrize("address", KEPT)
def test_credentials_are_removed(address):
    assert redact(address) == KEPT[address]
    assert redact(KEPT[address]).split() == KEPT[address].split()


@pytest.mark.parametrize("address", HARMLESS)
def test_an_address_with_no_credentials_stays_whole(address):
    assert redact(address) == address


@pytest.mark.parametrize("sentence", ["It failed ({}). Try again.", "'{}': no, {}, or {}."])
def test_an_error_loses_the_secret_and_keeps_its_sentence(sentence):
    error = RasterError(sentence.replace("{}", "https://a.org/SECRET/b.tif?sig=SECRET"))
    assert error.args == (sentence.replace("{}", "https://a.org/b.tif"),)


def test_no_secret_survives_whatever_surrounds_it():
    rng = random.Random(0)
    for _ in range(500):
        secret = "SECRET".join("".join(rng.choices("aZ9+/=&%:;,.!$~_-", k=3)) for _ in range(3))
        url = rng.choice(["https://a.org/b.tif?x={}", "http://ann:p{}@a.org/b.tif", "ftp://a/{}/b"])
        url = url.format(secret)
        address = rng.choice([url, f"/vsicurl/{url}", f"type=xyz&url={quote(url, '')}&zmax=9"])
        shown = redact(rng.choice(["{}", "a ({}).", "'{}' b", 'a: "{}"\nb']).format(address))
        assert "SECRET" not in shown, address
        assert redact(shown) == shown


@pytest.mark.skipif(IN_QGIS, reason="QGIS's own Python has neither library.")
def test_libraries_load_with_their_telemetry_off():
    script = (
        "import os, tilescribe; from huggingface_hub import constants;"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], constants.HF_HUB_DISABLE_TELEMETRY)"
    )
    clean = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean).split() == [
        b"1",
        b"True",
    ]


@pytest.mark.parametrize(
    ("uri", "images", "keys"),
    [
        ("type=xyz&url=https://example.org/{}/%7Bz%7D?key%3D{}", (2019, 2023), "ab"),
        ("layers={}&password={}&url=https://example.org/wms", ("ortho", "infrared"), "ab"),
        ("layer='{}' url='https://example.org/MapServer?token={}'", (0, 1), "ab"),
        ("url=https://example.org/{}/{}/%7Bz%7D", ("a", "b"), ("a1" * 10, "b2" * 10)),
        ("layers={}&referer=https://{}.org&url=https://example.org", (0, 1), "ab"),
    ],
)
def test_a_services_images_differ_and_its_keys_do_not(uri, images, keys):
    first, second = ({service_digest(uri.format(image, key)) for key in keys} for image in images)
    assert len(first) == len(second) == 1
    assert first != second
