import json
import re
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from aiohttp import web

from trimtab.providers import Host, ProviderError, Refused, Throttled
from trimtab_core.errors import TrimtabError
from trimtab_scaler.providers import aws as package
from trimtab_scaler.providers.aws.resizing import FENCE_TAG, SUSPENDED_TAG
from trimtab_scaler.providers.loading import load_provider

pytest_plugins = ["tests.harness.aws"]

LIST = "autoscaling:DescribeAutoScalingGroups"
SIGN_IN = "sts:AssumeRoleWithWebIdentity"
SECRET = "the-service-accounts-token"


def connect(**settings):
    return load_provider("aws")({"region": "us-east-1", "clusterName": "shop"} | settings, Host())


@pytest.fixture
def token_file(aws, monkeypatch, tmp_path):
    aws.aim(monkeypatch)
    path = tmp_path / "token"
    path.write_text(SECRET)
    return path


async def test_irsa_signs_in_with_the_token_as_it_is_now(aws, token_file, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/trimtab")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(token_file))
    group, tokens = await aws.group(), []
    async with connect(region=None) as provider:
        aws.fail(SIGN_IN, 403, "AccessDenied")
        with pytest.raises(ProviderError, match=r"signing in with .*AccessDenied.*service account") as raised:
            await provider.cancel(group.name, 1)
        assert not isinstance(raised.value, Refused)

        token_file.unlink()
        with pytest.raises(ProviderError, match=f"cannot read {token_file}"):
            await provider.discover()

        token_file.write_text("rotated")
        aws.before = lambda _, sent: tokens.append(sent.get("WebIdentityToken"))
        assert await provider.discover() == [group.name]
    assert tokens == ["rotated", None]
    assert "Credential=ASIA" in aws.headers[-1]["Authorization"]
    assert aws.headers[-1]["X-Amz-Security-Token"]


async def test_pod_identity_is_picked_up_even_after_a_start_without_it(aws, token_file, monkeypatch, caplog):
    monkeypatch.setattr("aiobotocore.utils.AioContainerMetadataFetcher.SLEEP_TIME", 0)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", aws.url + "v1/credentials")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", str(token_file))
    group = await aws.group()

    def agent(action, headers):
        if action != "Pod Identity":
            return None
        assert headers["Authorization"] == SECRET
        expiry = (datetime.now(UTC) + timedelta(hours=6)).isoformat()
        return web.json_response(
            {"AccessKeyId": "POD", "SecretAccessKey": "s", "Token": "t", "Expiration": expiry}
        )

    aws.before = lambda *_: web.Response(status=500, text=f"cannot exchange {SECRET}")
    async with connect() as provider:
        with pytest.raises(ProviderError, match="could not be fetched") as raised:
            await provider.discover()
        assert SECRET not in str(raised.value) + caplog.text
        aws.before = agent
        assert await provider.discover() == [group.name]
    assert "Credential=POD/" in aws.headers[-1]["Authorization"]


async def test_missing_credentials_and_a_closed_port_are_plain_errors(aws, monkeypatch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        aws.aim(monkeypatch)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        async with connect() as provider:
            with pytest.raises(ProviderError, match=r"no AWS credentials.*IRSA or Pod Identity"):
                await provider.discover()
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
            with pytest.raises(ProviderError, match=f"{LIST}: Could not connect"):
                await provider.discover()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"region": None}, "Set `region` there, or AWS_REGION"),
        ({"region": "US East"}, "is not a region"),
        ({"clustername": "x"}, "Did you mean 'clusterName'"),
    ],
)
async def test_bad_settings_say_what_to_change(aws, monkeypatch, settings, message):
    aws.aim(monkeypatch)
    with pytest.raises(TrimtabError, match=f"nodes.providers.aws.*{message}"):
        await connect(**settings).__aenter__()


@pytest.mark.parametrize(
    ("status", "code", "throttled", "message"),
    [
        (400, "Throttling", True, "Throttling"),
        (429, "", True, "429"),
        (403, "AccessDenied", False, f"Allow {LIST} in trimtab's IAM policy"),
        (403, "SignatureDoesNotMatch", False, r"^[^ ]+ SignatureDoesNotMatch\. Check .* clock$"),
        (500, "ResourceContention", False, "ResourceContention"),
    ],
)
async def test_errors_are_sorted(aws, status, code, throttled, message):
    aws.fail(LIST, status, code)
    with pytest.raises(ProviderError, match=message) as raised:
        await aws.provider().discover()
    assert isinstance(raised.value, Throttled) == throttled
    assert not isinstance(raised.value, Refused)
    assert len(aws.calls) == (2 if status == 500 else 1)


@pytest.mark.parametrize(
    "body",
    ["", "not XML", "<html><p>Sign in</p></html>", "<a><DescribeAutoScalingGroupsResult/></a>"],
)
async def test_a_reply_that_is_no_listing_is_not_an_empty_one(aws, body):
    aws.before = lambda *_: web.Response(text=body)
    with pytest.raises(ProviderError, match="the reply"):
        await aws.provider().discover()


def test_the_documented_policy_allows_what_is_called_and_no_more():
    manual = (Path(__file__).parents[3] / "docs/providers/aws.md").read_text()
    policy = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    allowed = [action for statement in policy["Statement"] for action in statement["Action"]]
    source = "".join(path.read_text() for path in Path(package.__file__).parent.glob("*.py"))
    # `Api` takes each call by its IAM name, and is the only way to the SDK.
    assert sorted(allowed) == sorted(set(re.findall(r'"([a-z0-9]+:[A-Z]\w+)"', source)))
    (tagging,) = (each for each in policy["Statement"] if "autoscaling:DeleteTags" in each["Action"])
    assert tagging["Condition"]["ForAllValues:StringEquals"]["aws:TagKeys"] == [FENCE_TAG, SUSPENDED_TAG]
